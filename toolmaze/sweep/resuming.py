"""Keeps a resumed run on the scenarios that its folder began with."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from toolmaze.errors import UserError
from toolmaze.records import Scenario
from toolmaze.registry import plain_name, suite_named
from toolmaze.store import RunFolder, is_run_folder
from toolmaze.suites import Selection
from toolmaze.suites.selection import in_version


class Beginning:
    """What a folder holds already. A new folder changes no scenario."""

    def __init__(self, out: str | Path | None) -> None:
        self._folder = RunFolder(out) if out and is_run_folder(out) else None
        task_sets = self._folder.manifest.task_sets if self._folder else ()
        self._labels = {tasks.suite for tasks in task_sets}
        self._versions = {plain_name(tasks.suite): tasks.suite_version for tasks in task_sets}

    def scenarios(self, source: Selection | Iterable[Scenario]) -> Iterator[Scenario]:
        if isinstance(source, Selection):
            version = None if source.file else self._versions.get(suite_named(source.suite)[1].name)
            given = source.model_copy(update={"suite_version": source.suite_version or version}).scenarios()
        else:
            given = in_version([source] if isinstance(source, Scenario) else source, self._versions)
        return self._under_stored_names(map(self._checked, given))

    def _checked(self, scenario: Scenario) -> Scenario:
        name = plain_name(scenario.suite)
        if (begun := self._versions.setdefault(name, scenario.suite_version)) != scenario.suite_version:
            raise UserError(
                f"This run began with version {begun} of the {name} suite, and versions are never pooled. "
                f"Run version {scenario.suite_version} into a new folder."
            )
        return scenario

    def _under_stored_names(self, scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
        """Format 1 left some knobs out of a suite's name. Under its new name, a trial would be paid again."""
        stored: set[str] | None = None
        for scenario in scenarios:
            if (
                self._folder
                and scenario.suite not in self._labels
                and plain_name(scenario.suite) in self._labels
            ):
                stored = stored or {planned.scenario for planned in self._folder.planned()}
                unmarked = scenario.model_copy(update={"suite": plain_name(scenario.suite)})
                yield unmarked if unmarked.id in stored and self._began_with(scenario) else scenario
            else:
                yield scenario

    def _began_with(self, scenario: Scenario) -> bool:
        """A scenario without a fault is the same under any duration, so the folder must show the knob."""
        knobs = {knob.partition("=")[0] for knob in scenario.suite.split("+")[1:]}
        task_sets = self._folder.manifest.task_sets if self._folder else ()
        return bool(scenario.faults) or any(not t.selection or knobs <= t.selection.keys() for t in task_sets)
