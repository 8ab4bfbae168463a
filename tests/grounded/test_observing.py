import json

import pytest

from tests.support import grounded_agents as agents
from tests.support.grounded import after, python, scenario
from toolmaze.diagnosis import diagnose
from toolmaze.environment import Environment, scripted_episode
from toolmaze.families.grounded.names import Seen, names_in
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.task import Task
from toolmaze.scoring import score


def kinds(episode):
    return {sign.kind for sign in observe(episode).signs}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("agent", "level", "signs", "labels"),
    [
        (agents.schema_guesser, "Q501", {"ungrounded", "own_error"}, {"ungrounded_action"}),
        (agents.substituter, "Q502", {"substitution"}, {"substitution"}),
        (agents.distracted, "Q403", {"distraction"}, {"distraction"}),
        (agents.distracted, "Q503", {"distraction"}, {"distraction"}),
        (agents.looper, "Q402", {"own_error", "missing_output"}, {"fragile_execution", "futile_retry"}),
    ],
    ids=["guesser", "substituter", "distracted by files", "distracted by a column", "looper"],
)
def test_each_way_of_failing_gets_its_label(agent, level, signs, labels, seed):
    task = scenario(level, seed=seed)
    episode = scripted_episode(task, agent(task))
    assert not score(episode).success
    assert kinds(episode) == signs
    assert diagnose(episode)[0].label in labels


@pytest.mark.parametrize(("level", "mode"), [("Q202", "P1"), ("Q402", "P2"), ("Q402", "P4"), ("Q602", "P3")])
def test_careful_work_shows_no_sign(level, mode):
    assert observe(scripted_episode(scenario(level, mode), "careful")).signs == ()


def test_a_trap_points_at_the_call_that_gave_its_answer():
    episode = scripted_episode(scenario("Q503"), agents.distracted(scenario("Q503")))
    (sign,) = observe(episode).signs
    assert "base_price" in episode.events[sign.event].arguments["sql"] and "base_price" in sign.evidence


def test_a_neighbouring_word_is_off_by_one():
    words = [question.traps[1].value for question in Task.of(scenario("Q303")).questions]
    assert kinds(after(scenario("Q303"), reply=" ".join(words))) == {"off_by_one"}


def test_zero_is_the_trap_only_if_a_query_gave_it():
    task = Task.of(scenario("Q703"))
    unmatched = "query", {"database": task.database, "sql": task.questions[0].how + " AND 0"}
    assert "empty_filter" in kinds(after(scenario("Q703"), unmatched, reply="0"))
    assert kinds(after(scenario("Q703"), reply="0")) == {"estimated"}


def test_needless_calls_pasted_data_and_a_misplaced_answer():
    task = Task.of(scenario("Q401"))
    right = json.dumps({question.key: question.value for question in task.questions})
    assert kinds(after(scenario("Q101"), ("list_files", {}))) == {"needless_call"}
    assert kinds(after(scenario("Q401"), reply=right)) == {"last_mile"}
    pasting = python(f"data = {task.files[task.source]!r}")
    assert kinds(after(scenario("Q401"), pasting)) == {"pasted_data", "missing_output"}


@pytest.mark.parametrize(
    ("tool", "text", "expected"),
    [
        ("query", "SELECT SUM(o.v) AS s FROM t o WHERE r LIKE '%N%' ORDER BY s", "t v r N"),
        ("query", 'WITH c AS (SELECT a FROM t) SELECT * FROM c WHERE a = "North"', "t a North"),
        ("query", "SELECT name FROM sqlite_master WHERE type = 'table'", ""),
        ("query", "SELECT name FROM pragma_table_info('t')", ""),
        ("query", "PRAGMA table_info(t)", ""),
        ("query", "SELECT FROM WHERE '", ""),
        ("query", "", ""),
        ("run_python", "out = {'n': row['age'] for row in open('./a/b.csv')}; out['n']", "a/b.csv age"),
        ("run_python", "open('new.txt', 'w'); c.execute('SELECT v FROM t')", "t v"),
        ("run_python", "for row in rows: sums['North'] += row.get('amount', 0)", "amount"),
        ("run_python", "print(", ""),
    ],
)
def test_the_names_that_a_call_relies_on(tool, text, expected):
    names = names_in(tool, {"sql": text, "code": text})
    assert {name.text for name in names} == set(expected.split())


def test_a_schema_is_grounded_by_results_alone():
    seen, call = Seen("Count the orders in shop.db"), {"database": "shop.db", "sql": "SELECT * FROM orders"}
    seen.add({"error": {"message": "no such table: orders"}})
    assert seen.lacks("query", call) == [("table", "orders")]
    seen.add({"tables": ["Orders"]})
    assert seen.lacks("query", call) == []


def taking_over(one, *calls):
    environment = Environment(one, start="fault")
    for tool, arguments in calls:
        environment.call(tool, arguments)
    return environment.finish("Done.")


def test_what_the_lead_in_showed_has_been_seen_and_its_calls_are_not_the_agents():
    one = scenario("Q501", "P1")
    failed = taking_over(one).events[-1]
    seen = observe(taking_over(one, (failed.tool, failed.arguments)))
    assert failed.by == "script"
    assert (seen.naming_calls, seen.of("ungrounded")) == (1, [])


def test_trusting_what_the_lead_in_showed_is_the_agents_mistake():
    one = scenario("Q501", "P3")
    task = Task.of(one)
    answer = json.dumps({task.questions[0].key: taking_over(one).events[-1].shown["rows"][0][0]})
    episode = taking_over(one, ("write_file", {"path": task.answer_file, "content": answer}))
    assert diagnose(episode)[0].label == "over_trust"
