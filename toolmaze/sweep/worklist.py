"""What is left to play, in rounds: a round's results decide whether there is another, and what it holds."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from toolmaze.records import Episode, Trial
from toolmaze.store import Writer
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.scenarios import TaskKey, task_key

if TYPE_CHECKING:
    from toolmaze.analysis.against import EarlyStop


def _limit_mattered(episode: Episode, max_steps: int) -> bool:
    """Whether the episode would have ended otherwise under this limit."""
    was_cut = episode.outcome == "step_limit" and episode.trial.max_steps < max_steps
    return was_cut or any(event.step > max_steps for event in episode.events)


class Worklist:
    """One player's trials, as far as they are known. With a `stop`, they come a batch of tasks at a time."""

    def __init__(self, sweep: Sweep, player: Player, writer: Writer, stop: "EarlyStop | None") -> None:
        self.player, self._stop = player, stop
        self.total = self.done = 0
        self.failed: set[str] = set()  # the trials that this command left unscored
        self._scenarios, self._writer = sweep.scenarios, writer
        # Faults that are placed on a clean run need the whole scenario even to be planned.
        self._outlines = not any(family.aims_from_clean_run for family in sweep.scenarios.families)
        self._tasks: Collection[TaskKey] | None = None  # all
        if not self._outlines:
            self._reopen_other_limits()

    def _reopen_other_limits(self) -> None:
        """A limit that follows from a clean run is in no id, so a stored episode may have had another."""
        for task in self._by_task(outlines=False):
            stored = [(trial, episode) for trial in task if (episode := self._writer.scored(trial.id))]
            if any(_limit_mattered(episode, trial.max_steps) for trial, episode in stored):
                for trial, _ in stored:  # the task's faults were placed on its clean run
                    self._writer.play_again(trial.id)

    def has_work(self) -> bool:
        """Counts the trials anew, and says whether any is left that this command has not tried."""
        while True:
            if stop := self._stop:
                self._tasks = {*stop.reached(), *stop.next_batch()}
            done = [self._writer.is_done(trial.id) for trial in self._trials()]
            self.total, self.done = len(done), sum(done)
            if self.done + len(self.failed) < self.total:
                return True
            if not stop or stop.verdict:
                return False
            from toolmaze.analysis import load  # only a run that is compared needs pandas

            stop.look(load(self._writer.path))
            self._writer.merge(gates={self.player.conditions[0].id: stop.to_json()})

    def plan(self) -> None:
        self._writer.plan(self._trials(), self._scenarios.task_sets)

    def pending(self) -> Iterator[list[Trial]]:
        """Each task's trials that are left, made only as they are asked for."""
        for trials in self._by_task(outlines=False):
            yield [one for one in trials if not self._writer.is_done(one.id) and one.id not in self.failed]

    def scored(self) -> Iterator[Episode]:
        return filter(None, (self._writer.scored(trial.id) for trial in self._trials()))

    def _trials(self) -> Iterator[Trial]:
        return (trial for trials in self._by_task(self._outlines) for trial in trials)

    def _by_task(self, outlines: bool) -> Iterator[Iterator[Trial]]:
        for task in self._scenarios.tasks(outlines):
            if self._tasks is None or task_key(task[0]) in self._tasks:
                yield self.player.playable(task, self._writer.scored)
