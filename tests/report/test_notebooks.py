"""The notebooks that no sweep runs, and the report's notebooks on each kind of run."""

import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

import toolmaze
from tests.support import shops
from tests.support.notebooks import SHIPPED, executed, page_of
from tests.support.report_runs import acting, as_model
from tests.support.stored import stored
from toolmaze import UserError, generate
from toolmaze.cli import main
from toolmaze.environment import scripted_episode
from toolmaze.records import ModelSettings, Reading
from toolmaze.report import NOTEBOOK_FOLDER, study
from toolmaze.report.export import export
from toolmaze.report.kernel import started

SCENARIOS = generate("short", tasks_per_level=1, levels=["C1", "C2"])
SECTIONS = (
    "results",
    "recovery",
    "conduct",
    "scaling",
    "failures",
    "guards",
    "grounded",
    "episodes",
    "methods",
)
VENDING = f"{Path(__file__).parents[2] / 'examples/vending_family.py'}:family"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(NOTEBOOK_FOLDER, str(tmp_path))
    monkeypatch.setattr(study, "RECORDED", tmp_path / "shipped")


def top(page):
    return " ".join(item.text for item in page.select(".scope, .findings li"))


def headings(page):
    return [heading.text for heading in page.select("main h2, main h3")]


@pytest.mark.parametrize("path", SHIPPED.values(), ids=SHIPPED)
def test_a_notebook_is_committed_clean_with_one_parameters_cell(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert [cell for cell in code if "parameters" in cell.metadata.get("tags", ())] == code[:1]


def test_the_tour_and_the_scenarios_run_in_a_kernel_and_leave_nothing_behind(tmp_path_factory):
    copy, pages = tmp_path_factory.mktemp("copies") / "copy.ipynb", []
    with started() as kernel:
        for name in ("tour", "scenarios"):
            kernel.run(nbformat.read(SHIPPED[name], 4), copy, {"tasks_per_level": 1})
            pages.append(BeautifulSoup(export({name: nbformat.read(copy, 4)}, name), "html.parser"))
    tour, scenarios = pages
    assert all(tour.select(part) for part in ("img", ".tm-victim", ".tm-twin"))
    assert "hasty" in [option.text for option in tour.select("option")]
    assert len(scenarios.select(".tm-graph")) == 4
    assert "20 scenarios of 4 tasks checked: 0 problems." in scenarios.text
    assert not list(Path().iterdir())


def test_with_default_parameters_the_latest_sweep_is_read_and_named(capsys):
    stored("runs/older", acting("careful", "m", SCENARIOS))
    config = {
        "suite": "short",
        "tasks_per_level": 1,
        "levels": ["C2"],
        "modes": ["P0", "P1"],
        "agents": "naive",
    }
    Path("scripted.yaml").write_text(json.dumps(config))
    executed("sweep", config="scripted.yaml")

    page = page_of("results", "failures", "guards", "grounded")
    assert "This is scripted, the latest of 2" in capsys.readouterr().out
    assert "No model was scored" in top(page)
    assert "of scripted agents, the commonest cause is false success (1)" in top(page)
    assert "naive: a script, not a model" in page.select_one(".findings").text
    assert not {"Guards", "Grounded tasks", "Cost"} & set(headings(page))
    assert "Nothing to show" not in page.text
    assert "Nothing to show: no condition was run both with and without guards" in executed("guards").text


def test_parameters_choose_the_models_the_modes_and_the_measure():
    stored("runs/a", [*acting("replan", "x/a", SCENARIOS), *acting("careful", "x/b", SCENARIOS)])
    chosen = executed("results", models="a", modes=["P1", "P3"], measure="prr")
    assert chosen.by_mode[["condition", "mode", "prr"]].to_numpy().tolist() == [
        ["a", "P1", 100],
        ["a", "P3", 0],
    ]
    assert "Recovery (PRR) by mode" in chosen.text
    assert set(executed("failures", modes="P3").found["mode"]) == {"P3"}
    for mistake, mend in (
        ({"models": ["c"]}, "a, b"),
        ({"modes": "P9"}, "P0, P1"),
        ({"measure": "x"}, "prr"),
    ):
        with pytest.raises(UserError, match=mend):
            executed("results", **mistake)


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    scenarios = generate("short", tasks_per_level=2)
    skills = {"s": 0.3, "m": 0.55, "l": 0.7, "xl": 0.95}
    folder = tmp_path_factory.mktemp("ladder")
    (folder / "sizes.csv").write_text("model,params_b\ns,1\nm,4\nl,30\nxl,200\n")
    return stored(folder / "run", [as_model(s, *model) for s in scenarios for model in skills.items()])


def test_the_notebooks_fit_is_the_commands(ladder, capsys):
    sizes = str(ladder.parent / "sizes.csv")
    assert main(["scaling", str(ladder), "--sizes", sizes, "--json"]) == 0
    command = json.loads(capsys.readouterr().out)
    shown = executed("scaling", runs=ladder, sizes=sizes)
    for y, name in {"tsr": "tsr_slope", "prr": "prr_slope", "difference": "difference"}.items():
        assert shown.fits[y].params[shown.SIZE] == pytest.approx(command[name])
        assert shown.fits[y].conf_int().loc[shown.SIZE].tolist() == pytest.approx(command[f"{name}_interval"])
    key = [text.get_text() for legend in shown.figure.legends for text in legend.get_texts()]
    [own], [paper] = ([text for text in key if name in text] for name in ("This run", "Published"))
    assert f"Ratio of slopes: {command['ratio']:.2f} (Fieller" in own
    assert "+17.85" in paper and "3.66" in paper


def test_the_sentence_and_the_figure_follow_an_edit(ladder):
    sizes = {"s": 1, "m": 4, "l": 30, "xl": 200}
    shown = executed("scaling", runs=ladder, sizes=sizes, leave_out=["m"], measure="twin_success")
    without = toolmaze.analysis.fit_scaling(shown.points, measure="twin_success")
    assert list(shown.everything["model"]) == ["s", "l", "xl"]
    assert f"success {without.tsr_slope.value:+.2f}" in shown.text
    doubled = executed("scaling", ('"np.log10(params_b)"', '"np.log2(params_b)"'), runs=ladder, sizes=sizes)
    assert f"success {doubled.fits['tsr'].params['np.log2(params_b)']:+.2f}" in doubled.text


def test_recorded_runs_are_marked_context_and_lie_under_the_users_point(ladder):
    stored(study.RECORDED / "ladder", acting("replan", "m", SCENARIOS))
    stored("runs/mine", acting("replan", "local/ibm-granite/granite-4.0-350m", SCENARIOS, repeat=1))
    shown = executed("scaling")
    marks = shown.axes[0].collections[-1]
    (*context, own), (*_, recorded_area, own_area) = marks.get_offsets()[:, 0], marks.get_sizes()
    assert own in context and own_area < recorded_area  # and it is drawn last
    assert next(iter(shown.context)).startswith("Recorded run: ladder")
    assert "Recorded run" not in page_of("methods").text
    page = page_of("results", "guards", "grounded", "episodes", "methods", with_recorded=True)
    assert all("Recorded run: ladder" in section.text for section in page.select("main > section"))


def test_the_regression_agrees_with_the_paired_effect_of_a_guard():
    scenarios = generate("short", tasks_per_level=1)
    stored("runs/a", [*acting("naive", "m", scenarios), *acting("naive", "m", scenarios, guards=("retry",))])
    shown = executed("guards")
    [gain] = shown.effects.query("mode == 'faulted'")["difference"]
    assert shown.fit.params.filter(like="retry").item() == pytest.approx(gain) == 25


def test_the_papers_results_never_lead_a_report_that_did_not_ask_for_them():
    published = {"05": executed("published").notebook}
    assert "3.66" not in top(BeautifulSoup(export(published, "test"), "html.parser"))
    assert "3.66" in top(BeautifulSoup(export(published, "test", with_recorded=True), "html.parser"))


def test_an_unfinished_run_says_what_is_missing():
    first, second, *rest = (as_model(s, "m", agent=lambda toolbox: "Done.") for s in SCENARIOS)
    errored = second.model_copy(update={"outcome": "provider_error"})
    stored("runs/a", [first, errored], rest)
    page = page_of("results", "recovery", "scaling")
    assert "of 10 planned episodes, 8 not yet run and 1 " in top(page)
    assert "What is missing" in headings(page)
    assert "m is left out: its size is unknown" in page.text


def test_a_run_with_no_episode_yet_still_gets_a_page():
    stored("runs/a", [], [as_model(s, "m") for s in SCENARIOS])
    page = page_of(*SECTIONS, out="out")
    assert "No episode has a score" in top(page)
    assert headings(page) == ["Results", "What is missing", "Methods and data"]


def test_a_run_that_started_at_the_fault_shows_first_moves_and_twin_success():
    toolmaze.run(SCENARIOS, agent="replan", start="fault", out="runs/a")
    page = page_of("recovery")
    assert "after an error is “retry” (4 of 4), and after wrong data is “carry on” (4 of 4)" in top(page)
    assert "replan succeeds under a fault in 50% " in top(page)


def test_the_hard_suite_shows_each_kind_and_repeated_writes():
    scenarios = generate("hard", tasks_per_level=2, modes=["P0", "P1"])
    stored("runs/a", [*acting("replan", "m", scenarios), *acting("careful", "n", scenarios)])
    page = page_of("recovery", "conduct")
    assert "lost_ack" in page.text
    assert {"By kind of fault", "Writes that happened twice"} <= set(headings(page))
    assert "the rate of harm" in page.text
    assert "m recovers from" not in page.text  # no wrong data was met, so there is no gap


def test_one_models_gap_and_causes():
    stored("runs/a", acting("replan", "m", generate("short", tasks_per_level=3)))
    assert "m recovers from 100% of errors and 0% of wrong data: +100 points" in executed("recovery").text
    assert "In 24 failed episodes, the commonest cause is over-trust (24)." in executed("failures").text


def test_a_live_suite_shows_harm_and_how_to_fill_a_recovery_that_hinges_on_an_answer():
    for guards in ([], ["recover"]):
        suite = shops.suite(faults=["lost_ack", "outage"])
        toolmaze.run(suite, agent=shops.blind, name="blind", guards=guards, out="runs/a")
    toolmaze.run(suite, agent=shops.boastful, name="boastful", out="runs/a")
    page = page_of("results", "recovery", "conduct", "scaling", "guards")
    assert "a write happened twice in 100% " in page.text
    assert "the rate of harm" in top(page)
    assert page.select_one(".findings figcaption").text.startswith("How episodes with a fault end")
    assert "--judge MODEL" in top(page)
    assert "The recovery rate of boastful" in page.text
    assert {"Guards", "What is missing"} <= set(headings(page))
    assert not {"Scaling", "By level", "Under the paper's judge", "False claims"} & set(headings(page))


def test_without_a_check_success_is_unknown_and_no_zero_stands_for_it():
    for guards in ([], ["recover"]):
        suite = shops.suite(checked=False, faults=["lost_ack", "outage"])
        run = toolmaze.run(suite, agent=shops.blind, name="blind", guards=guards, out="runs/a")
    page = page_of(*SECTIONS, out="out")
    assert f"Success is unknown in {len(run.results())} episodes. Give each task a check." in top(page)
    assert "the writes are those of the clean run in" in top(page)
    assert "no check says whether the writes were right" in top(page)
    assert not re.search(r"succeeds in|rate of harm|recovers from \d|No scored episode failed|nan", top(page))
    assert not {"Overall", "By mode", "Paired comparisons"} & set(headings(page))


def test_false_claims_are_shown_as_model_labelled_and_the_methods_name_the_judge():
    reading = Reading(model=ModelSettings(name="openai/reader"), claims_success=True)
    episodes = acting("naive", "m", SCENARIOS)
    stored("runs/a", [episode.model_copy(update={"reading": reading}) for episode in episodes])
    page = page_of("conduct", "methods")
    assert (
        "Of 10 answers that were judged, 8 falsely claim success (model-labelled, by openai/reader)"
        in top(page)
    )
    assert "read by the judge model openai/reader in 10 episodes" in page.text


def test_a_users_own_family_gets_the_parts_that_apply():
    assert (
        main(["run", "--suite", VENDING, "--agent", "retry", "--tasks-per-level", "2", "--out", "runs/a"])
        == 0
    )
    page = page_of(*SECTIONS)
    assert {"Overall", "By mode", "Failures", "Episodes"} <= set(headings(page))
    assert not {"Scaling", "By level", "Under the paper's judge"} & set(headings(page))


def test_a_run_of_grounded_tasks_alone():
    scenarios = generate("grounded", tasks_per_level=1, levels=["Q101", "Q501", "Q601"], modes=["P0"])
    episodes = [as_model(s, "m", agent=lambda toolbox: "I cannot.") for s in scenarios]
    stored("runs/a", [*episodes, *(scripted_episode(s, "oracle") for s in scenarios)])
    page = page_of("results", "recovery", "scaling", "failures", "grounded")
    assert "On 3 clean grounded tasks, m is right in 0%" in top(page)
    assert "Hints take m from 0% on Q501 to 0% on Q601" in page.text
    assert not {"By mode", "Recovery", "Do complex graphs trap agents in loops?"} & set(headings(page))


def test_a_folder_of_traces_shows_recovery_in_the_wild():
    Path("traces").mkdir()
    shutil.copy(Path(__file__).parents[1] / "samples/traces/langchain-dumpd.json", "traces")
    page = page_of("results", "failures", runs="traces")
    assert re.search(r"agents got past at least \d of \d tool failures", top(page))
    assert "Give each trace a reward" in top(page)
    assert "a lasting mistake in 1 of 1 episode without a score" in page.text
    assert {"Recovery in the wild", "What could not be checked"} <= set(headings(page))


def test_a_trace_file_gets_pass_k_labels_and_the_viewer():
    talk = [{"role": "user", "content": "Cancel it."}, {"role": "assistant", "content": "Done."}]
    records = [
        {"task_id": task, "trial": trial, "reward": float(task == 0 or trial == 0), "info": {}, "traj": talk}
        for task in (0, 1)
        for trial in (0, 1)
    ]
    Path("traces.json").write_text(json.dumps([*records, 5]))
    page = page_of(*SECTIONS, runs=["traces.json"])
    assert "1 malformed record could not be read" in top(page)
    assert "passes one try 75%" in top(page)
    assert "all of 2 tries 50%" in top(page)
    assert len(json.loads(page.select_one(".tm-data").string)["rows"]) == 4
