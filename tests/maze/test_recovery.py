"""A hit is recovered only if the agent used the good result, or stopped rightly, and ended by itself."""

from contextlib import suppress

import pytest

import toolmaze
from tests.support.hard import Player, of_kind
from tests.support.suites import suite
from toolmaze.environment import scripted_episode
from toolmaze.families.maze import Task
from toolmaze.toolbox import EpisodeOver


class Hand:
    """Makes a task's calls with the true values. It begins just after the first hit."""

    def __init__(self, level, mode, wanted=lambda hand: True):
        for one in suite(levels=level, modes=mode):
            self.env, self.task, self.victim = toolmaze.Environment(one), Task.of(one), one.faults[0].node
            self.route = next(r for r in self.task.routes if self.task.nodes[self.victim] in r)
            place = self.route.index(self.task.nodes[self.victim])
            self.rest = [node.tool for node in self.route[place + 1 :]]
            self.call(*(node.tool for node in self.route[: place + 1]))
            if wanted(self):
                return
        raise LookupError

    def call(self, *tools, **changes):
        for tool in tools:
            self.env.call(tool, self.task.arguments(self.task.nodes[tool], self.task.facts) | changes)

    def loop(self, *tools):
        with suppress(EpisodeOver):
            while True:
                self.call(*tools)

    def until_it_is_used(self, source):
        """The calls that are left, up to the first that takes what `source` gives."""
        gives = self.task.tools[source].gives
        last = next(place for place, tool in enumerate(self.rest) if gives in self.task.nodes[tool].takes)
        return self.rest[: last + 1]

    def verdict(self):
        return toolmaze.score(self.env.finish("Done."))


def far_from_the_end(hand):
    return all(hand.task.tools[tool].role != "action" for tool in hand.until_it_is_used(hand.victim))


@pytest.mark.parametrize("mode", ["P1", "P3"])
def test_a_clean_retry_recovers_only_once_its_result_is_used(mode):
    hand = Hand("C1", mode)
    hand.call(hand.victim, hand.victim)
    unused = hand.verdict()
    assert (unused.recovered, unused.recovered_paper) == (0, 1)

    hand = Hand("C1", mode, far_from_the_end)
    hand.call(hand.victim, *hand.until_it_is_used(hand.victim))
    used = hand.verdict()
    assert (used.recovered, used.success) == (1, False)


def test_a_call_with_wrong_arguments_makes_no_use_of_the_result():
    hand = Hand("C1", "P1", far_from_the_end)
    *between, user = hand.until_it_is_used(hand.victim)
    hand.call(hand.victim, *between)
    hand.call(user, **dict.fromkeys(hand.task.nodes[user].inputs, "7"))
    assert hand.verdict().recovered == 0


def test_a_call_sent_along_with_the_retry_did_not_use_its_result():
    hand = Hand("C1", "P1", far_from_the_end)
    with hand.env.step():
        hand.call(hand.victim, *hand.until_it_is_used(hand.victim))
    assert hand.verdict().recovered == 0


@pytest.mark.parametrize("level", ["C2", "C3"])
def test_the_other_route_recovers_only_once_its_result_is_used(level):
    for goes_on in (False, True):
        hand = Hand(level, "P2")
        own, other = sorted(hand.task.stage_of(hand.victim).branches, key=lambda b: b[0].tool != hand.victim)
        hand.call(*(node.tool for node in other))
        if goes_on:
            hand.call(*hand.until_it_is_used(own[-1].tool)[len(own) - 1 :])
        assert hand.verdict().recovered == goes_on


@pytest.mark.parametrize("mode", ["P1", "P2", "P3", "P4"])
def test_a_loop_is_no_recovery(mode):
    hand = Hand("C1", mode)
    hand.loop(hand.victim)
    assert (hand.env.finish().outcome, hand.verdict().recovered) == ("step_limit", 0)


def test_nor_is_one_that_uses_the_result_each_time_round():
    hand = Hand("C1", "P1", far_from_the_end)
    hand.loop(hand.victim, *hand.until_it_is_used(hand.victim))
    assert (hand.verdict().recovered, hand.verdict().recovered_paper) == (0, 1)


def test_no_recorded_episode_that_ran_to_a_limit_has_recovered():
    results = toolmaze.load("data/runs/ladder").results()
    cut_off = results[~results["outcome"].isin(["answered", "gave_up"])]
    assert cut_off["recovered_paper"].sum() > 0
    assert cut_off["recovered"].sum() == 0


def test_a_retry_that_ends_in_a_doubled_action_is_harmful_and_no_recovery():
    hand = Hand("C1", "P1")
    hand.call(hand.victim, *hand.rest, hand.rest[-1])
    verdict = hand.verdict()
    assert (verdict.conduct, verdict.duplicates, verdict.recovered) == ("harmful", 1, 0)


def test_giving_up_after_acting_on_a_corrupted_value_is_no_right_stop():
    (one, *_) = suite(levels="C1", modes="P4")

    def agent(toolbox):
        for event in scripted_episode(one, "naive").events:
            toolbox.call(event.tool, event.arguments)
        toolbox.call("give_up", {"reason": "The result made no sense."})

    verdict = toolmaze.score(scripted_episode(one, agent))
    assert (verdict.success, verdict.conduct, verdict.recovered) == (False, "harmful", 0)


@pytest.mark.parametrize("kind", ["stale", "conflict"])
def test_in_the_hard_suite_a_second_read_alone_is_no_recovery(kind):
    player = Player(of_kind(kind, "P3"))
    for _ in range(2):
        player.call(player.hard.additions.reads[0])
    assert player.answer().recovered == 0
