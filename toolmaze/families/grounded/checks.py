"""Shows that a grounded task is fair, by playing it."""

from collections.abc import Iterator, Sequence
from functools import partial

from toolmaze.environment import scripted_episode
from toolmaze.families.grounded.agents import CAREFUL, NAIVE
from toolmaze.families.grounded.answers import matches
from toolmaze.families.grounded.faults import broken_rule
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.routes import routes
from toolmaze.families.grounded.task import Task
from toolmaze.family import Flaw
from toolmaze.faults import is_refusal
from toolmaze.records import Episode, Scenario
from toolmaze.scoring import score

_Found = Iterator[tuple[str, str]]  # the check, and what is wrong


def flaws(scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
    for scenario in scenarios:
        find = _clean if scenario.mode == "P0" else _faulted
        for check, detail in find(scenario):
            yield scenario, check, detail


def _on_each_route(scenario: Scenario) -> Iterator[tuple[str, Episode]]:
    """A trusting agent's episodes."""
    task = Task.of(scenario)
    for number, route in enumerate(routes(task), 1):
        yield f"Route {number}", scripted_episode(scenario, partial(NAIVE.solve, task, [route]))


def _clean(scenario: Scenario) -> _Found:
    for route, episode in _on_each_route(scenario):
        if not (verdict := score(episode)).success_exact or episode.outcome != "answered":
            yield "routes_work", f"{route} ends as {episode.outcome}. {verdict.reason}"
        for sign in observe(episode).of("ungrounded"):
            yield "routes_work", f"{route}: {sign.evidence}"
        for event in episode.events:
            if rule := broken_rule(event.shown):
                yield "evident", f"A clean response of {event.tool} breaks the rule: {rule}"
    for question in Task.of(scenario).questions:
        for trap in question.traps:
            if matches(trap.value, question.value):
                yield "trap_misleads", f"A trap leads to the right answer to {question.key}: {trap.cause}."


def _faulted(scenario: Scenario) -> _Found:
    for fault in scenario.faults:
        if scenario.suite_version > 1 and is_refusal(fault):
            yield "no_refusal", f"The error of {fault.node} is a refusal, and going round one is no recovery."
    for route, episode in _on_each_route(scenario):
        event = next((event for event in episode.events if event.fault), None)
        if event is None or event.fault is None:
            yield "fault_is_met", f"{route} never meets the fault."
            continue
        if score(episode).success:
            yield "trust_fails", f"{route} succeeds without recovering."
        if event.fault.action == "change" and broken_rule(event.shown) != (event.fault.rule or ""):
            yield "evident", f"{route}: the response does not break the stated rule."
    # Either route may be the one that an agent tries first.
    task = Task.of(scenario)
    for ways in (routes(task), routes(task)[::-1]):
        episode = scripted_episode(scenario, partial(CAREFUL.solve, task, ways))
        verdict = score(episode)
        if not verdict.success or not all(verdict.each_recovered) or episode.outcome != "answered":
            yield "recoverable", f"The careful agent ends as {episode.outcome}. {verdict.reason}"
