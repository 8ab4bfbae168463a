"""The fairness rules of a maze task, shown by playing every one of its routes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toolmaze.environment import scripted_episode
from toolmaze.families.maze.agents import ScriptedAgent, careful
from toolmaze.families.maze.faults import violations
from toolmaze.families.maze.judging import Audit, judge
from toolmaze.families.maze.task import Node, Task, tools_of
from toolmaze.families.maze.true_values import disagreements
from toolmaze.families.maze.world import echoed, true_response
from toolmaze.family import Flaw
from toolmaze.faults import hits, is_refusal
from toolmaze.records import Episode, Fault, Scenario, is_error
from toolmaze.scoring.values import same, states, tools_named

Flaws = Iterator[tuple[str, str]]  # the check, and what is wrong


def on_route(scenario: Scenario, agent: ScriptedAgent, route: Sequence[Node]) -> Episode:
    return scripted_episode(scenario, replace(agent, first_route=route))


def route_text(route: Sequence[Node]) -> str:
    return " > ".join(tools_of(route))


def request_flaws(task: Task, scenario: Scenario) -> Flaws:
    for name in task.given:
        if not states(scenario.request, task.facts[name]):
            yield "routes_work", f"The request does not state the {name}, and no tool supplies it."
    for tool in task.nodes.keys() - set(scenario.tool_names):
        yield "routes_work", f"The agent is not offered {tool}."
    for tool in tools_named(scenario.request, scenario.tool_names):
        yield "names_no_tool", f"The request names {tool}."


def _route_flaws(task: Task, scenario: Scenario) -> Flaws:
    clean = scenario.model_copy(update={"mode": "P0", "faults": ()})
    for route in task.routes:
        known = set(task.given)
        for node in route:
            if unknown := set(node.takes) - known:
                yield "routes_work", f"{node.tool} needs the {min(unknown)}, which no earlier step supplies."
                return
            known.add(task.gives(node.tool))
        verdict = judge(on_route(clean, ScriptedAgent(task, notices_corruption=True), route))
        if not verdict.success:
            yield "routes_work", f"Without faults, {route_text(route)} fails. {verdict.reason}"


def _corruption_flaws(task: Task, fault: Fault) -> Flaws:
    tool, clean, shown = task.tools[fault.node], true_response(task, fault.node), fault.shown or {}
    arguments, field = echoed(tool, clean), str(tool.gives)
    if shown.keys() != clean.keys() or isinstance(shown[field], str) != isinstance(clean[field], str):
        yield "evident", f"The corrupted response of {fault.node} has another shape than the clean one."
    elif (fault.kind, fault.rule) not in violations(task, fault.node, arguments, shown):
        yield "evident", f"The corrupted response of {fault.node} does not break its rule: {fault.rule}"
    elif any(same(value, clean[field]) for value in shown.values()):
        yield "evident", f"The corrupted response of {fault.node} still holds the true {field}."
    for broken in violations(task, fault.node, arguments, clean):
        yield "evident", f"The clean response of {fault.node} breaks a rule too: {broken.rule}"


def _fault_flaws(task: Task, scenario: Scenario) -> Flaws:
    is_implicit = any(fault.action == "change" for fault in scenario.faults)
    for fault in scenario.faults:
        if fault.node not in task.nodes or not task.tools[fault.node].can_be_victim:
            yield "fault_is_met", f"{fault.node} is not a step whose result only a tool can give."
            return
        if task.version > 1 and is_refusal(fault):
            yield "no_refusal", f"The error of {fault.node} is a refusal, and going round one is no recovery."
        if fault.action == "change":
            yield from _corruption_flaws(task, fault)
        elif not is_error(fault.shown):
            yield "evident", f"The explicit fault of {fault.node} shows no error."
            return
    groups = max(1, sum(stage.is_group for stage in task.stages))
    for route in task.routes:
        name, episode = route_text(route), on_route(scenario, careful(scenario), route)
        verdict = judge(episode)
        steps = episode.events[-1].step + 1  # a model spends one more on its answer
        if not verdict.success or verdict.recovered != verdict.hits or steps > episode.trial.limits.max_steps:
            yield "recoverable", f"Starting on {name}, `careful` takes {steps} steps. {verdict.reason}"
        if episode.outcome != "step_limit" and len(hits(episode.events)) < groups:
            yield "fault_is_met", f"{name} meets {verdict.hits} of {groups} faults."
        if is_implicit and not Audit(task, on_route(scenario, ScriptedAgent(task), route)).wrong:
            yield "trust_fails", f"Trusting every result on {name} does no harm."


def flaws(scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
    checked: list[Scenario] = []
    for scenario in scenarios:
        task, found = Task.of(scenario), []
        unfaulted = (scenario.request, scenario.tools, scenario.hidden)
        if not any(unfaulted == (one.request, one.tools, one.hidden) for one in checked):
            found += [*request_flaws(task, scenario), *_route_flaws(task, scenario)]
            if task.version > 1 and not found:
                found += [("responses_agree", detail) for detail in disagreements(task)]
            checked.append(scenario)
        if scenario.mode != "P0" and not found:
            found += _fault_flaws(task, scenario)
        yield from ((scenario, name, detail) for name, detail in found)
