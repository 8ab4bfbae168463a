"""Finds the shipped guards, and builds them for a conversation. The core comes by `agents/guarding.py`."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from time import sleep

from toolmaze.addons import modules
from toolmaze.agents.meter import Meter
from toolmaze.environment import ToolCall, ToolGuard
from toolmaze.errors import UserError
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.contracts import Contracts
from toolmaze.guards.critic import Critic, reviewed
from toolmaze.guards.guard import Guard
from toolmaze.guards.steps import Call, chained, drive
from toolmaze.llm import Complete
from toolmaze.paths import DATA
from toolmaze.records import GIVE_UP, Json, Objection, Scenario, ToolSpec, Trial, content_id
from toolmaze.registry import family_of, is_shipped, plain_name
from toolmaze.text.parsing import suggestion

BUNDLED_CONTRACTS = DATA / "contracts.json"
_loaded = cache(Contracts.load)


@cache
def shipped() -> dict[str, type[Guard]]:
    """Every guard of this folder by name, the one nearest to the agent first."""
    found = [
        kind
        for module in modules(f"{Path(__file__).parent.name}/*.py")
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Guard) and kind is not Guard
    ]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: kind.place)}


def check_guards(names: Sequence[str]) -> None:
    for name in names:
        if name not in shipped():
            raise UserError(f"Unknown guard '{name}'. {suggestion(str(name).lower(), list(shipped()))}")


def chosen(names: Sequence[str]) -> list[type[Guard]]:
    """The named guards and those that they include, in their order."""
    check_guards(names)
    wanted = {*names, *(included for name in names for included in shipped()[name].includes)}
    return [kind for name, kind in shipped().items() if name in wanted]


def _contracts_file(scenario: Scenario) -> Path:
    """In version 1 of the maze, tools have other fields and ranges."""
    is_first_maze = plain_name(scenario.suite) in ("paper", "short") and scenario.suite_version == 1
    return DATA / "contracts-1.json" if is_first_maze else BUNDLED_CONTRACTS


@cache
def _digest(contracts: Path) -> str:
    return content_id(contracts.read_text(encoding="utf-8").split())[:12]


def versions(names: Sequence[str], scenario: Scenario) -> dict[str, str]:
    """A guard's first version goes without saying."""
    found = {kind.name: str(kind.version) for kind in chosen(names) if kind.version > 1}
    if "monitor" in names and is_shipped(family_of(scenario)):
        found["contracts"] = _digest(_contracts_file(scenario))
    return found


def tool_guards(
    names: Sequence[str],
    request: str,
    tools: Iterable[ToolSpec],
    contracts: Contracts | None = None,
    repeatable: Collection[str] = (),
) -> list[ToolGuard]:
    """The guards of one episode, for `Environment`. Without `contracts`, the benchmark's are taken."""
    if not names:
        return []
    catalog = Catalog([tool for tool in tools if tool.name != GIVE_UP], f"call {GIVE_UP}", repeatable)
    guards = [kind(catalog, request, contracts or _loaded(BUNDLED_CONTRACTS)) for kind in chosen(names)]

    def guarded(name: str, arguments: Json, call: ToolCall) -> Json:
        def perform(step: Call) -> Json:
            if step.must_wait:
                sleep(step.pause)
            return call(step.tool, step.arguments)

        return drive(chained(guards, Call(name, arguments)), perform)

    return [guarded]


def for_tools(trial: Trial) -> list[ToolGuard]:
    scenario, family = trial.scenario, family_of(trial.scenario)
    examples = family.examples(trial)
    contracts = _loaded(_contracts_file(scenario)) if examples is None else Contracts.fit(examples)
    return tool_guards(trial.guards, scenario.request, scenario.tools, contracts, family.repeatable)


def for_model(trial: Trial, meter: Meter, objections: list[Objection]) -> Complete:
    if Critic.name not in trial.guards:
        return meter.for_agent
    return reviewed(meter, trial.critic, objections.append)
