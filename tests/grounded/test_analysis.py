import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.support import grounded_agents as agents
from tests.support import simulated
from tests.support.grounded import scenario
from toolmaze import analysis
from toolmaze.analysis import Run, grounded
from toolmaze.analysis.figures import grounded as figures
from toolmaze.environment import scripted_episode
from toolmaze.families.grounded.generator import LEVELS
from toolmaze.families.grounded.routes import routes
from toolmaze.families.grounded.task import Task


def level_rows(level, successes, model="m", **fields):
    fields |= {"suite": "grounded", "family": "grounded", "level": level}
    return [
        simulated.row(model, f"grounded-s0-{level}-{n:03d}", success=won, success_exact=0, **fields)
        for n, won in enumerate(successes)
    ]


def test_accuracy_weighs_levels_alike_and_leaves_out_faults_and_the_maze():
    results = simulated.results(
        level_rows("Q101", [1] * 8),
        level_rows("Q401", [1, 0]),
        level_rows("Q401", [0, 0], mode="P1"),
        simulated.rows(),
    )
    table = grounded.accuracy_by_family(results).set_index("level")
    assert table["accuracy"].to_dict() == pytest.approx({"Q101": 100, "Q401": 50, "all": 75})
    assert table["exact"].eq(0).all() and table["n"].tolist() == [8, 2, 10]
    assert table.loc["Q101", "accuracy_low"] == pytest.approx(
        100 * proportion_confint(8, 8, method="wilson")[0]
    )


def test_levels_on_the_same_data_are_not_independent_evidence():
    def width(*levels):
        table = grounded.accuracy_by_family(
            simulated.results(*(level_rows(level, [1, 0] * 10) for level in levels))
        )
        return table["accuracy_high"].iloc[-1] - table["accuracy_low"].iloc[-1]

    assert width("Q501", "Q601", "Q701") == pytest.approx(width("Q501"))
    assert width("Q501", "Q401", "Q301") < 0.7 * width("Q501")


def test_a_comparison_gains_no_certainty_from_asking_about_the_same_data_again():
    def compared(*levels):
        sides = {"a": [1, 1, 1, 0] * 3, "b": [1, 0, 0, 1] * 3}
        rows = (level_rows(level, won, model) for level in levels for model, won in sides.items())
        return analysis.compare(simulated.results(*rows), modes=["P0"]).iloc[0]

    once, again = compared("Q501"), compared("Q501", "Q601", "Q701", "Q702", "Q703")
    measures = ["difference", "difference_low", "difference_high", "p"]
    assert again[measures].tolist() == pytest.approx(once[measures].tolist())
    assert (once["tasks"], again["tasks"]) == (12, 60)


@pytest.mark.parametrize("tasks", [1, 2, 10])
def test_accuracy_has_the_interval_that_the_summary_gives_it(tasks):
    won = np.random.default_rng(tasks).integers(0, 2, (len(LEVELS), tasks)).tolist()
    results = simulated.results(*map(level_rows, LEVELS, won))
    accuracy = grounded.accuracy_by_family(results).iloc[-1]
    summary = analysis.summarize(results).query("level == 'all' and mode == 'P0'").iloc[0]
    for end in ("", "_low", "_high"):
        assert accuracy[f"accuracy{end}"] == pytest.approx(summary[f"tsr{end}"])
    assert summary["tasks"] == len(LEVELS) * tasks


def test_the_hint_effect_uses_only_data_run_both_ways():
    results = simulated.results(
        level_rows("Q502", [0] * 15 + [1] * 5 + [1] * 30),
        level_rows("Q602", [1] * 20),
        level_rows("Q501", [1, 0]),
    )
    (row,) = grounded.hint_effect(results).to_dict("records")
    assert (row["pair"], row["tasks"], row["verdict"]) == ("Q602 - Q502", 20, "higher")
    assert [row["without_hints"], row["with_hints"], row["difference"]] == pytest.approx([25, 100, 75])


def test_habits_count_what_scripted_agents_did():
    def mends_its_guess(task):
        def agent(toolbox):
            toolbox.call("read_file", {"path": "guess.csv"})
            return str(routes(Task.of(task))[0](toolbox.call)[0])

        return agent

    plays = {
        "Q501": agents.schema_guesser,  # 1 call that names things, ungrounded
        "Q703": mends_its_guess,  # 5, of which 1 is ungrounded
        "Q502": agents.substituter,  # 12
        "Q403": agents.distracted,  # 2
    }
    episodes = [scripted_episode(scenario(level), agent(scenario(level))) for level, agent in plays.items()]
    episodes += [scripted_episode(scenario(level), lambda _: "No idea.") for level in ("Q602", "Q503")]
    table = grounded.habits(Run.of(episodes))
    (row,) = table.to_dict("records")
    measured = {name: (round(row[name]), row[f"{name}_n"]) for name in grounded.HABITS}
    assert measured == {
        "grounding": (90, 20),
        "substitution": (100, 1),
        "distraction": (100, 1),
        "own_error_recovery": (50, 2),
    }
    assert len(figures.habits(table).axes) == 4


def ladder(count):
    rows = []
    for n in range(count):
        rows += simulated.rows(f"m{n}", [0.15 + 0.14 * n] * 5, tasks=40, seed=n)
        rows += level_rows("Q401", np.arange(10) < 1 + 1.5 * n, f"m{n}")
    return simulated.results(rows, level_rows("Q401", [1], "oracle", player="reference"))


def test_accuracy_against_prr_has_fishers_interval():
    points = grounded.against_maze(ladder(6))
    (row,) = grounded.correlation(points).to_dict("records")
    r = np.corrcoef(points["prr"], points["accuracy"])[0, 1]
    expected = np.tanh(np.arctanh(r) + np.array([0, -1.959964, 1.959964]) / np.sqrt(6 - 3))
    assert [row["r"], row["r_low"], row["r_high"]] == pytest.approx(expected)
    assert row["models"] == 6 and row["finding"].startswith("accuracy rises")
    assert len(figures.against_maze(points).axes[0].collections[-1].get_offsets()) == 6


@pytest.mark.parametrize(
    "other", [{"suite_version": 7}, {"start": "fault"}, {"settings": '{"temperature": 0.5}'}], ids=str
)
def test_a_models_maze_conditions_are_never_pooled_against_its_accuracy(other):
    maze = simulated.rows("m", [0.3] * 5, tasks=8), simulated.rows("m", [0.9] * 5, tasks=8, **other)
    grounded_rows = level_rows("Q401", [1, 0], "m")
    alone = [grounded.against_maze(simulated.results(rows, grounded_rows))["prr"].item() for rows in maze]
    points = grounded.against_maze(simulated.results(*maze, grounded_rows))
    assert sorted(points["prr"]) == sorted(alone) and points["series"].nunique() == 2


def test_there_is_no_correlation_without_enough_comparable_models():
    points = grounded.against_maze(ladder(4))
    cases = {
        "too few models": points[:3],
        "not comparable": points.assign(families=["Q101", "Q401", "Q401", "Q401"]),
        "no correlation": points.assign(accuracy=0.0),
    }
    for reason, case in cases.items():
        (row,) = grounded.correlation(case).to_dict("records")
        assert row["finding"].startswith(reason) and pd.isna(row["r"])


def test_a_run_without_grounded_episodes_gives_empty_tables_and_says_so():
    run = Run.of([])
    for results in (run.results(), simulated.results(simulated.rows())):
        for name in ("accuracy_by_family", "hint_effect", "against_maze"):
            table = getattr(grounded, name)(results)
            assert (
                table.empty and "Nothing to draw" in getattr(figures, name)(table).axes[0].texts[0].get_text()
            )
        assert grounded.correlation(table)["finding"][0].startswith("too few models")
    assert grounded.habits(run).empty
