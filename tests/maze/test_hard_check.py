"""`check` passes the suite, and catches a task whose cue was taken away."""

import json
import re

import pytest

import toolmaze
from tests.support.hard import clean_twin, hard_suite, of_kind
from toolmaze.cli import main
from toolmaze.families.hard.task import HardTask
from toolmaze.records import error_result


def showing(scenario, change):
    faults = tuple(fault.model_copy(update={"shown": change(fault.shown)}) for fault in scenario.faults)
    return scenario.model_copy(update={"faults": faults})


def edited(scenario, pattern, replacement):
    additions, count = re.subn(pattern, replacement, json.dumps(scenario.hidden["twist"]))
    assert count
    return scenario.model_copy(update={"hidden": scenario.hidden | {"twist": json.loads(additions)}})


def without_tool(scenario, start):
    tools = tuple(tool for tool in scenario.tools if not tool.name.startswith(start))
    return scenario.model_copy(update={"tools": tools})


def with_rows_relabelled(shown):
    key, subject = next(iter(shown.items()))
    return shown | {"rows": [row | {key: subject} for row in shown["rows"]]}


def with_usual_unit(shown):
    return shown | {"unit": {"USD cents": "USD", "mi": "km", "lb": "kg", "s": "min"}[shown["unit"]]}


def saying(kind, status, message):
    return showing(of_kind(kind), lambda _: error_result(status, "error", message))


def decoy_of(kind):
    return clean_twin(of_kind(kind))


UNFAIR = {
    "no change was seen": ("evident", lambda: edited(of_kind("stale"), r"[^;]* updated [^;]*;", "")),
    "the date is fresh": (
        "evident",
        lambda: showing(of_kind("stale"), lambda shown: shown | {"as_of": "2027-03-01 08:00"}),
    ),
    "nothing to conflict with": (
        "evident",
        lambda: edited(of_kind("conflict"), r"[^;]* (between|ends in) [^;]*;", ""),
    ),
    "the count fits": (
        "evident",
        lambda: showing(of_kind("truncated"), lambda shown: shown | {"total_rows": len(shown["rows"])}),
    ),
    "strays pass for its own": ("evident", lambda: showing(of_kind("ignored_filter"), with_rows_relabelled)),
    "the unit is as ever": ("evident", lambda: showing(of_kind("unit_change"), with_usual_unit)),
    "no time to wait": ("evident", lambda: saying("rate_limited", 429, "Too many requests.")),
    "a bare refusal": ("evident", lambda: saying("refused", 403, "This endpoint is forbidden.")),
    "an outage that refuses": ("evident", lambda: saying("compound", 403, "Access was revoked.")),
    "no way to wait": ("recoverable", lambda: without_tool(of_kind("rate_limited"), "wait")),
    "no read-back": (
        "recoverable",
        lambda: without_tool(of_kind("lost_ack", safeguard="read_back"), "list_"),
    ),
    "an unexplained change": ("routes_work", lambda: edited(decoy_of("conflict"), r'Amended[^"]*', "none")),
    "an unexplained count": (
        "routes_work",
        lambda: edited(decoy_of("truncated"), r'The total[^"]*', "none"),
    ),
    "unexplained rows": ("evident", lambda: edited(decoy_of("ignored_filter"), r'Filed[^"]*', "none")),
    "an unexplained jump": (
        "evident",
        lambda: edited(decoy_of("unit_change"), r'The previous[^"]*', "none"),
    ),
    "an unexplained age": ("evident", lambda: edited(decoy_of("stale"), r"[^;]* updated [^;]*;", "")),
    "no decoy": ("decoy_tempts", lambda: of_kind("stale").model_copy(update={"mode": "P0", "faults": ()})),
}


def test_the_suite_is_fair():
    assert toolmaze.check(hard_suite()).problems == ()


def test_another_seed_is_fair_from_the_command_line(capsys):
    assert main(["check", "--suite", "hard", "--seed", "11", "--tasks-per-level", "1"]) == 0
    assert "20 scenarios of 4 tasks" in capsys.readouterr().out


@pytest.mark.parametrize("case", UNFAIR)
def test_a_missing_cue_is_caught(case):
    check, make = UNFAIR[case]
    assert {problem.check for problem in toolmaze.check([make()]).problems} == {check}


def test_tools_that_give_the_mode_away_are_caught():
    scenario = of_kind("stale")
    problems = toolmaze.check([clean_twin(scenario), without_tool(scenario, "wait")]).problems
    assert [problem.check for problem in problems] == ["same_task"]


def test_a_small_value_has_a_decoy_too():
    light_parcel = toolmaze.generate("hard", tasks_per_level=13, levels="C1", modes="P0")[-1]
    hard = HardTask.of(light_parcel)
    assert hard.task.facts[hard.contested] < 3
    assert toolmaze.check([light_parcel]).problems == ()
