"""`LiveSuite`: a user's tools and tasks as a family."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.live import servers, verdict
from toolmaze.families.live.aiming import aimed
from toolmaze.families.live.definitions import (
    KINDS,
    Faults,
    LiveFault,
    LiveTask,
    faults_of,
    takes,
)
from toolmaze.families.live.host import Host
from toolmaze.families.live.tools import Opened, is_a_tool, name_of, specs_of_class
from toolmaze.families.live.world import LiveWorld
from toolmaze.family import Family, Recipe, Suite, World
from toolmaze.fingerprint import fingerprint, playing
from toolmaze.loading import described
from toolmaze.records import GIVE_UP, Episode, Fault, Json, Scenario, ToolSpec, Trial, content_id
from toolmaze.scoring.values import is_number
from toolmaze.text.parsing import suggestion

LEVEL = "L1"
AGAIN = "again"  # the variant of a second clean run
SECONDS_TO_SET_UP = 120


class Recorded(Family):
    """Reads the episodes of any live suite, without its tools."""

    name = "live"
    aims_from_clean_run = True
    simulated = False
    judge = staticmethod(verdict.judge)
    inspect = staticmethod(verdict.inspect)
    recall = staticmethod(verdict.recall)

    def examples(self, trial: Trial) -> list[tuple[str, Json, Json]]:
        return [
            (tool, {}, one) for tool, results in trial.clean.get("results", {}).items() for one in results
        ]


class _Found(NamedTuple):
    specs: tuple[ToolSpec, ...]
    scripts: list[Path]
    is_shared: bool


def _listed(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        return sorted(given, key=name_of)
    return [given] if isinstance(given, str) or is_a_tool(given) else list(given)


class LiveSuite(Recorded):
    """Tasks on your own tools.

    `setup` is called afresh for each episode, and gives an object whose methods are the tools, a list or
    dict of functions or LangChain tools, or an MCP server; or a context manager of one of those. `reads` and
    `actions` hold names, or the functions themselves. A tool that is not a read is an Action, and a
    `repeatable` one does no harm if it runs twice. `at_once` limits the episodes that are open together.
    `version` stands in for the digest of your code, by which a run folder knows that it was edited.
    """

    def __init__(
        self,
        name: str,
        setup: Any = None,
        *,
        tasks: Iterable[LiveTask],
        reads: Collection[Any] = (),
        actions: Collection[Any] = (),
        faults: Faults | None = None,
        repeatable: Collection[Any] = (),
        tool_timeout: float = 60,
        at_once: int | None = None,
        version: str | None = None,
    ) -> None:
        tasks = [tasks] if isinstance(tasks, LiveTask) else list(tasks)
        if not isinstance(name, str) or not name.strip():
            raise UserError("A live suite needs a name. Give one, such as name='shop'.")
        if not (setup is None or servers.is_server(setup) or (callable(setup) and takes(setup, 0))):
            raise UserError("setup is called for each episode. Give a class or function with no arguments.")
        if not tasks or not all(isinstance(task, LiveTask) for task in tasks):
            raise UserError(f"The suite {name} needs tasks. Give a list of LiveTask(id=..., request=...).")
        if not (is_number(tool_timeout) and 0 < tool_timeout < 1e6):
            raise UserError(f"tool_timeout cannot be {tool_timeout!r}. Give a number of seconds.")
        if at_once is not None and (not isinstance(at_once, int) or at_once < 1):
            raise UserError(f"at_once cannot be {at_once!r}. Give a whole number from 1.")
        self._tasks: dict[str, LiveTask] = {}
        for task in tasks:
            if task.id in self._tasks:
                raise UserError(f"Two tasks have the id {task.id}. Give each its own.")
            self._tasks[task.id] = task
        self._reads, self._actions, self._repeatable = (
            set(map(name_of, _listed(given))) for given in (reads, actions, repeatable)
        )
        if both := self._reads & self._actions:
            raise UserError(f"{min(both)} is both a read and an Action. List it once.")
        self._declared = [*_listed(reads), *_listed(actions)]
        common = faults_of(KINDS if faults is None else faults)
        self._faults = {task.id: common if task.faults is None else faults_of(task.faults) for task in tasks}
        self._setup, self._seconds, self._at_once, self._version = setup, tool_timeout, at_once, version
        self._opening = threading.Lock()
        self.suites = (Suite(name, levels=(LEVEL,), tasks_per_level=len(tasks)),)

    def _open(self, exits: ExitStack) -> tuple[Opened, Host]:
        host = self._kept_host or Host()
        if host is not self._kept_host:
            exits.callback(host.close)
        return Opened(self._setup, self._declared, host, max(self._seconds, SECONDS_TO_SET_UP)), host

    @cached_property
    def _kept_host(self) -> Host | None:
        """Functions that outlive an episode may hold a client that belongs to one loop."""
        outlive = not all(isinstance(one, str) for one in self._declared)
        return Host() if outlive and self._at_once in (None, 1) else None

    @cached_property
    def _found(self) -> _Found:
        """The tools, from a class's signatures if that is enough, or else from one `setup`."""
        named = all(isinstance(one, str) for one in self._declared)
        specs = specs_of_class(self._setup, self._declared) if named else None
        found = _Found(tuple(specs), [], False) if specs else self._looked_up()
        self._check_names([spec.name for spec in found.specs])
        return found._replace(specs=tuple(map(self._as_declared, found.specs)))

    def _looked_up(self) -> _Found:
        try:
            with playing(self._code), ExitStack() as exits:
                opened, _ = self._open(exits)
                opened.close()
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            cause = described(_cause(error))
            raise UserError(f"The setup of {self.suites[0].name} failed: {cause}. Mend it.") from error
        return _Found(tuple(tool.spec for tool in opened.tools.values()), opened.scripts, opened.is_shared)

    def _check_names(self, known: list[str]) -> None:
        if not known:
            raise UserError(f"The suite {self.suites[0].name} has no tools. Have setup return them.")
        if GIVE_UP in known:
            raise UserError(f"Every agent already has a tool named {GIVE_UP}. Rename yours.")
        pinned = {fault.tool for faults in self._faults.values() for fault in faults.values() if fault.tool}
        if unknown := (self._reads | self._actions | self._repeatable | pinned) - set(known):
            raise UserError(f"There is no tool '{min(unknown)}'. {suggestion(min(unknown), known)}")

    def _as_declared(self, spec: ToolSpec) -> ToolSpec:
        is_read = spec.name in self._reads or (spec.read_only and spec.name not in self._actions)
        idempotent = not is_read and (spec.idempotent or spec.name in self._repeatable)
        return spec.model_copy(update={"read_only": is_read, "idempotent": idempotent})

    @property
    def _code(self) -> list[Any]:
        command = [self._setup.command, self._setup.args] if servers.is_command(self._setup) else None
        setup = None if isinstance(self._setup, str) else command or self._setup  # a port may change
        checks = [task.check for task in self._tasks.values()]
        faults = [one.kind for of_task in self._faults.values() for one in of_task.values()]
        return [setup, self._declared, checks, list(dict.fromkeys(filter(callable, faults)))]

    @property
    def toolmaze_version(self) -> str:
        """What `fingerprint` takes for the suite, so that edited code is never taken for the old."""
        if self._version is not None:
            return self._version
        scripts = [path.read_bytes().hex() for path in self._found.scripts if path.is_file()]
        return content_id([fingerprint(self._code), scripts])

    def tasks(self, recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
        for task in self._tasks.values():
            clean = Scenario(
                family=self.name,
                suite=recipe.label(),
                suite_version=recipe.version,
                seed=recipe.seed,
                task_id=task.id,
                level=level,
                mode="P0",
                request=task.request,
                tools=self._found.specs,
            )
            others = [] if task.check else [{"variant": AGAIN}]
            others += ({"mode": one.mode, "variant": name} for name, one in self._faults[task.id].items())
            yield [clean, *(clean.model_copy(update=fields) for fields in others)]

    def _fault_of(self, scenario: Scenario) -> LiveFault | None:
        if scenario.task_id not in self._tasks:
            raise UserError(
                f"The suite {scenario.suite} no longer has a task {scenario.task_id}. Put it back."
            )
        return self._faults[scenario.task_id].get(scenario.variant) if scenario.mode != "P0" else None

    def aim(self, scenario: Scenario, clean: Episode) -> Sequence[Fault]:
        fault = self._fault_of(scenario)
        # With neither a check nor a finished clean run, nothing could say what success is.
        if fault is None or not (self._tasks[scenario.task_id].check or verdict.judge(clean).success):
            return ()
        try:
            return aimed(fault, clean)
        except (NameError, TypeError, AttributeError) as error:
            if not callable(fault.kind):
                raise
            raise UserError(f"The fault {fault.name} failed: {described(error)}. Mend it.") from error

    @cached_property
    def _room(self) -> threading.Semaphore | None:
        most = self._at_once or (1 if self._found.is_shared else None)
        return threading.Semaphore(most) if most else None

    def open_world(self, scenario: Scenario) -> World:
        self._fault_of(scenario)
        with self._opening:
            room = self._room
        with ExitStack() as exits:
            if room:
                exits.enter_context(room)
            try:
                opened, host = self._open(exits)
            except UserError as error:  # it was sound when the run began
                raise RuntimeError(str(error)) from error
            task, release = self._tasks[scenario.task_id], exits.pop_all().close
        return LiveWorld(scenario, task, self._faults[task.id], opened, host, self._seconds, release)

    def preview(self, scenarios: Iterable[Scenario]) -> str:
        specs = self._found.specs
        reads, actions = ([one.name for one in specs if one.read_only is kind] for kind in (True, False))
        lines = [
            f"{self.suites[0].name} calls real tools. Each episode gets a fresh setup.",
            f"  Reads, which an agent or a guard may call: {', '.join(reads) or 'none'}",
            f"  Actions, which run only when the agent sends them: {', '.join(actions) or 'none'}",
            "  Each task has a clean run, and then those of its faults that apply:",
        ]
        faults: dict[str, list[str]] = {}
        for scenario in scenarios:
            variant = "a second clean run" if scenario.variant == AGAIN else scenario.variant
            faults.setdefault(scenario.task_id, []).extend(filter(None, [variant]))
        by_faults: dict[str, list[str]] = {}
        for task, variants in faults.items():
            by_faults.setdefault(", ".join(variants) or "none", []).append(task)
        return "\n".join(
            [*lines, *(f"    {', '.join(tasks)}: {kinds}" for kinds, tasks in by_faults.items())]
        )


def _cause(error: BaseException) -> BaseException:
    """The first real exception, which an async client wraps in groups."""
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
