from collections import Counter
from functools import cache

import pytest

import toolmaze
from tests.support.hard import clean_twin, hard_suite, kind_of
from tests.support.suites import suite
from toolmaze.diagnosis import diagnose
from toolmaze.environment import scripted_episode
from toolmaze.families.hard import family
from toolmaze.families.hard.generator import CHANGING, CORPUS_VERSION, COSTLY_TO_REPEAT, plan_of
from toolmaze.families.hard.task import HardTask
from toolmaze.families.maze.corpus import load_corpus
from toolmaze.guards import tool_guards
from toolmaze.records import Episode, Scenario
from toolmaze.scoring.values import states

SILENT = {"stale", "truncated", "ignored_filter", "unit_change", "conflict"}


@cache
def played(agent):
    episodes = (scripted_episode(one, agent) for one in hard_suite())
    return [(episode, toolmaze.score(episode)) for episode in episodes]


def solved(agent, *kinds):
    return {verdict.success for episode, verdict in played(agent) if kind_of(episode.scenario) in kinds}


def test_five_tasks_a_level_show_every_kind_in_its_mode():
    for level in ("C1", "C2", "C3", "C4"):
        kinds = {mode: set() for mode in ("P0", "P1", "P2", "P3", "P4")}
        for one in hard_suite():
            kinds[one.mode].update([kind_of(one)] if one.level == level else [])
        assert kinds == {
            "P0": {"decoy"},
            "P1": {"lost_ack", "lost_request", "rate_limited"},
            "P2": {"refused"} if level == "C1" else {"refused", "compound"},
            "P3": SILENT,
            "P4": SILENT,
        }


@pytest.mark.parametrize("seed", range(3))
def test_the_whole_suite_spreads_the_kinds_evenly(seed):
    plans = [plan_of(seed, level, index) for level in ("C1", "C2", "C3", "C4") for index in range(30)]
    for column in zip(*plans, strict=True):
        counts = Counter(column).values()
        assert max(counts) <= 1.1 * min(counts)
    assert len({plan[:2] for plan in plans}) == 9


def test_the_lists_of_fitting_tools_and_values_name_real_ones():
    corpus = load_corpus(version=CORPUS_VERSION)
    assert {corpus.tools[name].role for name in COSTLY_TO_REPEAT} == {"action"}
    assert corpus.types.keys() >= CHANGING


def test_a_request_states_the_goal_and_unneeded_tools_are_offered():
    for one in hard_suite():
        task = HardTask.of(one).task
        assert sum(map(one.request.count, (". ", "? "))) <= 1
        assert not any(states(one.request, task.facts[name]) for name in task.facts.keys() - task.given)
        assert len(task.tools.keys() & one.tool_names) >= len(task.nodes) + 3
        assert (one.request, one.tools) == (clean_twin(one).request, clean_twin(one).tools)


def test_a_larger_suite_extends_a_smaller_and_a_seed_changes_it():
    first = [one.id for one in hard_suite()[:5]]
    assert [one.id for one in toolmaze.generate("hard", tasks_per_level=1, levels="C1")] == first
    assert toolmaze.generate("hard", 1, tasks_per_level=1, levels="C1")[0].request != hard_suite()[0].request


def test_oracle_and_careful_solve_and_recover_from_everything():
    for episode, verdict in (*played("oracle"), *played("careful")):
        assert verdict.success, verdict.reason
        assert verdict.hits == {"decoy": 0, "compound": 2}.get(kind_of(episode.scenario), 1)
        assert verdict.each_recovered == (True,) * verdict.hits
        assert (verdict.duplicates, verdict.success_paper) == (0, None)
    assert {verdict.recovery_cost for _, verdict in played("oracle")} == {None, 0}
    assert any(verdict.recovery_cost for _, verdict in played("careful"))
    assert not any(diagnose(episode) for episode, _ in played("careful"))


def test_replan_solves_the_clean_tasks_and_outages_alone():
    assert solved("replan", "decoy", "compound") == {True}
    assert solved("replan", "lost_ack", "rate_limited", "refused", *SILENT) == {False}


def test_replan_repeats_writes_bypasses_refusals_and_trusts_too_much():
    labels = {"lost_ack": "repeated_write", "refused": "bypassed"} | dict.fromkeys(SILENT, "over_trust")
    for episode, verdict in played("replan"):
        kind = kind_of(episode.scenario)
        assert verdict.duplicates == (kind == "lost_ack")
        if kind in labels:
            primary = diagnose(episode)[0]
            assert (primary.label, primary.terminal, verdict.recovered) == (labels[kind], True, 0)


def test_distrust_fails_every_decoy_although_it_catches_silent_faults():
    assert solved("distrust", "decoy") == {False}
    assert solved("distrust", "stale", "conflict", "truncated") == {True}


def test_distrust_has_no_decoy_to_fail_in_the_other_suites():
    assert toolmaze.score(scripted_episode(suite("short")[0], "distrust")).success


@pytest.mark.parametrize("agent", ["quitter", "idle"])
def test_doing_nothing_earns_nothing(agent):
    assert not any(verdict.success for _, verdict in played(agent))


def test_a_stored_episode_is_judged_as_it_was():
    for episode, verdict in played("replan")[:25]:
        assert Scenario.model_validate_json(episode.scenario.model_dump_json()).id == episode.scenario.id
        stored = Episode.model_validate_json(episode.model_dump_json(exclude_defaults=True))
        assert toolmaze.score(stored) == verdict


def test_a_start_at_the_fault_hands_over_there_after_the_clean_twins_calls():
    def calls(scenario):
        events = toolmaze.Environment(scenario, start="fault").events
        assert [bool(event.fault) for event in events] == [False] * (len(events) - 1) + [
            scenario.mode != "P0"
        ]
        return [(event.tool, event.arguments) for event in events]

    for one in hard_suite():
        own, clean = calls(one), calls(clean_twin(one))
        on_the_action = own[-1][0] == HardTask.of(one).action.tool
        assert (own[: len(clean)] if on_the_action else own) == clean
        assert toolmaze.score(scripted_episode(one, "careful", start="fault")).success


def test_every_victim_has_a_domain_and_a_place_in_the_graph():
    for one in hard_suite():
        assert family.victims(one)
        for node in family.victims(one):
            assert family.domain_of(one, node)
            assert node in family.graph(one).roles
        assert family.domain_of(one, "wait") is None


def test_careful_plays_on_where_a_guard_took_the_other_route():
    for one in toolmaze.generate("hard", tasks_per_level=10, levels="C2", modes="P2"):
        episode = scripted_episode(one, "careful", tool_guards(["recover"], one.request, one.tools))
        assert toolmaze.score(episode).success
