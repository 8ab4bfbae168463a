"""What is left to play, in rounds: a round's results decide whether there is another, and what it holds."""

from collections.abc import Collection, Iterator

from toolmaze.records import Scenario, Trial
from toolmaze.registry import family_of
from toolmaze.store import Writer
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.progress import Tally

TaskKey = tuple[str, int, str, str]  # suite, seed, level and id


def task_key(scenario: Scenario) -> TaskKey:
    return scenario.suite, scenario.seed, scenario.level, scenario.task_id


class Agenda:
    """One player's trials. They are counted in the tally as they become known."""

    def __init__(self, sweep: Sweep, player: Player, writer: Writer, tally: Tally) -> None:
        self.player = player
        self.total = self.done = 0
        self._scenarios, self._writer, self._tally = sweep.scenarios, writer, tally
        self._waits = any(family_of(one).aims_from_clean_run for one in sweep.scenarios.examples.values())
        self._tasks: Collection[TaskKey] | None = None  # all
        self._counted: dict[TaskKey, int] = {}

    def begin(self) -> None:
        self._count()

    def plan(self) -> None:
        trials = (trial for task in self._trials(outlines=not self._waits) for trial in task)
        self._writer.plan(trials, self._scenarios.task_sets)

    def rounds(self) -> Iterator[Iterator[list[Trial]]]:
        """Each round gives its tasks' pending trials, made only as they are asked for."""
        tried: set[str] = set()

        def pending() -> Iterator[list[Trial]]:
            for trials in self._trials(outlines=False):
                left = [one for one in trials if not self._writer.is_done(one.id) and one.id not in tried]
                tried.update(trial.id for trial in left if self._waits)
                yield left

        yield pending()
        if self._waits:  # the clean runs have now chosen the faults
            self._count()
            self.plan()
            yield pending()

    def _count(self) -> None:
        for trials in filter(None, self._trials(outlines=not self._waits)):
            key = task_key(trials[0].scenario)
            new = len(trials) - self._counted.get(key, 0)
            earlier = 0 if key in self._counted else sum(self._writer.is_done(one.id) for one in trials)
            self._counted[key] = len(trials)
            self.total, self.done = self.total + new, self.done + earlier
            self._tally.planned += new
            self._tally.earlier += earlier

    def _is_own(self, trial: Trial) -> bool:
        return True

    def _trials(self, outlines: bool) -> Iterator[list[Trial]]:
        for task in self._scenarios.tasks(outlines):
            if self._tasks is None or task_key(task[0]) in self._tasks:
                yield list(filter(self._is_own, self.player.playable(task, self._writer.scored)))
