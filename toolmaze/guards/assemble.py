"""Builds guards by name, in the one order in which they combine."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from toolmaze.agents.meter import Meter
from toolmaze.environment import ToolCall, ToolGuard
from toolmaze.errors import UserError
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.contracts import Contracts, Example
from toolmaze.guards.critic import Critic
from toolmaze.guards.curate import Curate
from toolmaze.guards.ground import Ground
from toolmaze.guards.monitor import Monitor
from toolmaze.guards.recover import Recover
from toolmaze.guards.retry import Retry
from toolmaze.guards.second_source import SecondSource
from toolmaze.guards.steps import Call, Guard, chained, drive
from toolmaze.llm import Complete
from toolmaze.paths import DATA
from toolmaze.records import GIVE_UP, Json, Objection, Scenario, ToolSpec, Trial, content_id
from toolmaze.registry import family_of, is_shipped, plain_name
from toolmaze.text.parsing import suggestion

GUARDS = ("retry", "recover", "monitor", "second-source", "ground", "curate", "critic")
BUNDLED_CONTRACTS = DATA / "contracts.json"
# Part of a trial's identity. Raise a guard's number whenever it would treat some call differently.
VERSIONS = dict.fromkeys(GUARDS, 1) | {"retry": 2, "recover": 2, "monitor": 2, "ground": 2}
_SANDBOX_ACTIONS = ("run_python", "write_file")  # the grounded suite's, which touch only a scratch folder


def check_guards(names: Iterable[str]) -> None:
    for name in names:
        if name not in GUARDS:
            raise UserError(f"Unknown guard '{name}'. {suggestion(str(name).lower(), GUARDS)}")


def assemble(
    names: Sequence[str], request: str, catalog: Catalog, contracts: Contracts, evades_refusals: bool = False
) -> list[Guard]:
    """Fresh guards, the one nearest to the agent first."""
    check_guards(names)
    guards: dict[str, Guard] = {
        "ground": Ground(catalog, request),
        "curate": Curate(catalog, request),
        "second-source": SecondSource(catalog, request),
        "recover": Recover(catalog, request, evades_refusals),
        "monitor": Monitor(catalog, contracts, request),
        "retry": Retry(catalog),
    }
    wanted = {*names, "retry"} if "recover" in names else set(names)
    return [guard for name, guard in guards.items() if name in wanted]


def _is_first_maze(suite: tuple[str, int] | None) -> bool:
    """Version 1 of the maze: its tools have other fields and ranges, and a refusal stands for an outage."""
    return suite is not None and plain_name(suite[0]) in ("paper", "short") and suite[1] == 1


def contracts_file(suite: tuple[str, int] | None) -> Path:
    """The benchmark's contracts for a suite, given by name and version."""
    return DATA / "contracts-1.json" if _is_first_maze(suite) else BUNDLED_CONTRACTS


_loaded = cache(Contracts.load)


def tool_guards(
    names: Sequence[str],
    request: str,
    tools: Iterable[ToolSpec],
    examples: Iterable[Example] | None = None,
    suite: tuple[str, int] | None = None,
) -> list[ToolGuard]:
    """The guards of one episode, for `Environment`. The critic is not among them: it wraps the model.

    `examples` are clean calls of a user's own tools. Without them, the tools are taken for the benchmark's,
    in the latest version unless `suite` gives a name and a version.
    """
    if not names:
        return []
    contracts = Contracts()
    if "monitor" in names:
        contracts = _loaded(contracts_file(suite)) if examples is None else Contracts.fit(examples)
    offered = [tool for tool in tools if tool.name != GIVE_UP]
    catalog = Catalog(offered, f"call {GIVE_UP}", _SANDBOX_ACTIONS if examples is None else ())
    guards = assemble(names, request, catalog, contracts, evades_refusals=_is_first_maze(suite))

    def guarded(name: str, arguments: Json, call: ToolCall) -> Json:
        return drive(chained(guards, Call(name, arguments)), lambda step: call(step.tool, step.arguments))

    return [guarded] if guards else []


@cache
def _digest(contracts: Path) -> str:
    return content_id(contracts.read_text(encoding="utf-8").split())[:12]


def versions(names: Sequence[str], scenario: Scenario) -> dict[str, str]:
    """A guard's first version goes without saying."""
    found = {name: str(VERSIONS[name]) for name in names if VERSIONS.get(name, 1) > 1}
    if "monitor" in names and is_shipped(family_of(scenario)):
        found["contracts"] = _digest(contracts_file((scenario.suite, scenario.suite_version)))
    return found


def for_tools(trial: Trial) -> list[ToolGuard]:
    scenario, examples = trial.scenario, family_of(trial.scenario).examples(trial)
    suite = scenario.suite, scenario.suite_version
    return tool_guards(trial.guards, scenario.request, scenario.tools, examples, suite)


def for_model(trial: Trial, meter: Meter, objections: list[Objection]) -> Complete:
    reviewer = trial.critic or trial.model
    if "critic" not in trial.guards or reviewer is None:
        return meter.for_agent
    return Critic(meter.for_agent, meter.for_guard, reviewer, objections)
