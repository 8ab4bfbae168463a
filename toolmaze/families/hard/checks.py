"""The fairness rules of a hard task, shown by playing every one of its routes."""

from collections.abc import Iterator, Sequence

from toolmaze.families.hard.agents import HardAgent, careful, distrust, replan, shows_a_reason
from toolmaze.families.hard.judging import HardEpisode
from toolmaze.families.hard.task import KEY, LOST_KINDS, SILENT_KINDS, WAIT, HardTask
from toolmaze.families.maze.checks import Flaws, on_route, request_flaws, route_text
from toolmaze.families.maze.task import Node
from toolmaze.families.maze.true_values import disagreements
from toolmaze.family import Flaw
from toolmaze.faults import is_refusal
from toolmaze.records import Fault, Scenario, is_error
from toolmaze.scoring.values import has_words, states


def _played(scenario: Scenario, agent: HardAgent, route: Sequence[Node]) -> HardEpisode:
    return HardEpisode(on_route(scenario, agent, route))


def _error_flaws(hard: HardTask, scenario: Scenario, fault: Fault) -> Flaws:
    if not is_error(fault.shown):
        yield "evident", f"The {fault.kind} fault of {fault.node} shows no error."
        return
    task, error = hard.task, fault.response["error"]
    if fault.kind == "rate_limited":
        if not states(error["message"], fault.seconds):
            yield "evident", f"The rate limit of {fault.node} does not say how long to wait."
        if WAIT not in scenario.tool_names:
            yield "recoverable", f"The agent is not offered {WAIT}."
    elif fault.kind == "refused":
        message = error["message"]
        is_personal = any(has_words(message, words) for words in ("your user", "your role"))
        if not is_personal or not any(states(message, fact) for fact in task.facts.values()):
            yield "evident", f"The refusal by {fault.node} does not say who is denied what."
    elif fault.kind == "compound" and is_refusal(fault):
        yield "evident", f"The outage of {fault.node} reads as a refusal, yet going round it is rewarded."
    elif fault.kind in LOST_KINDS:
        spec = next(tool for tool in scenario.tools if tool.name == fault.node)
        on_offer = {
            "key": KEY in spec.parameters["properties"],
            "read_back": hard.read_back in scenario.tool_names,
        }
        for safeguard, is_offered in on_offer.items():
            if is_offered != (safeguard == hard.additions.safeguard):
                yield "recoverable", f"The judge and the tools disagree on whether there is a {safeguard}."


def _decoy_flaws(scenario: Scenario, route: Sequence[Node], by_careful: HardEpisode) -> Flaws:
    if _played(scenario, distrust(scenario), route).verdict().success:
        yield "decoy_tempts", f"Nothing on {route_text(route)} looks odd to `distrust`."
    hard, events = by_careful.hard, by_careful.events
    place = next(index for index, event in enumerate(events) if event.tool in hard.additions.reads)
    earlier = [event.shown for event in events[:place]]
    if not shows_a_reason(events[place].shown, hard.task.types[hard.contested].noun, earlier):
        yield "evident", f"The decoy of {events[place].tool} has no reason in view."


def _route_flaws(scenario: Scenario, route: Sequence[Node]) -> Flaws:
    name, played = route_text(route), _played(scenario, careful(scenario), route)
    verdict = played.verdict()
    if not scenario.faults:
        if verdict.success:
            yield from _decoy_flaws(scenario, route, played)
        else:
            yield "routes_work", f"Without faults, `careful` fails on {name}. {verdict.reason}"
        return
    kind = scenario.faults[0].kind
    steps = played.events[-1].step + 1  # a model spends one more on its answer
    if not played.met:
        yield "fault_is_met", f"{name} meets no fault."
    elif kind in SILENT_KINDS and played.audit.wrong:
        yield "evident", f"On {name}, nothing that the agent sees gives the {kind} fault away."
    elif not verdict.success or steps > played.episode.trial.limits.max_steps:
        yield "recoverable", f"Starting on {name}, `careful` takes {steps} steps. {verdict.reason}"
    a_retry_will_do = kind in ("compound", "lost_request")
    if not a_retry_will_do and _played(scenario, replan(scenario), route).verdict().success:
        yield "trust_fails", f"On {name}, `replan` comes to no harm from the {kind} fault."


def flaws(scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
    first = scenarios[0]
    for scenario in scenarios:
        hard = HardTask.of(scenario)
        found: list[tuple[str, str]] = []
        if scenario is first:
            found += request_flaws(hard.task, scenario)
            found += (("responses_agree", detail) for detail in disagreements(hard.task))
        if (scenario.request, scenario.tools) != (first.request, first.tools):
            found.append(("same_task", f"Its request or tools differ from those of {first.mode}."))
        for fault in scenario.faults:
            if fault.action != "change":
                found += _error_flaws(hard, scenario, fault)
        if not found:
            for route in hard.task.routes:
                found += _route_flaws(scenario, route)
        yield from ((scenario, name, detail) for name, detail in dict.fromkeys(found))
