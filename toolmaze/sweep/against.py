"""`--against`: plays only until the comparison has its verdict. Importing this loads pandas."""

from dataclasses import replace
from pathlib import Path

from toolmaze.analysis import load
from toolmaze.analysis.against import EarlyStop
from toolmaze.analysis.comparison import EXIT_STATUS, Comparison, compare
from toolmaze.errors import UserError
from toolmaze.store import RunFolder, Writer, is_run_folder
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.progress import say
from toolmaze.sweep.worklist import Worklist


def is_compared(player: Player) -> bool:
    """Reference agents beside a model or a user's agent are only context, and play in full."""
    return not (player.is_scripted and player.config.has_subjects)


def _compared(sweep: Sweep) -> list[Player]:
    """Each with one condition."""
    players = filter(is_compared, sweep.players)
    return [replace(player, conditions=[condition]) for player in players for condition in player.conditions]


def gates_of(sweep: Sweep, against: str, out: str | Path) -> dict[Player, EarlyStop]:
    """Raises `UserError` if the old run cannot be compared with this one."""
    if Path(against).expanduser().resolve() == Path(out).expanduser().resolve():
        raise UserError("--against names this run's own folder. Give the new run another --out.")
    old, players, gates = load(against), _compared(sweep), {}
    stored = RunFolder(out).manifest.gates if is_run_folder(out) else {}
    for player in players:
        (condition,) = player.conditions
        scenarios = (one for task in sweep.scenarios.tasks() for one in task if one.suite == condition.suite)
        gates[player] = gate = EarlyStop(
            old,
            condition,
            scenarios,
            sweep.config.margin,
            label=player.label,
            stored=stored.get(condition.id),
            gates=len(players),
        )
        if gate.skipped:
            say(f"{gate.skipped:,} tasks are left out, since {against} has no score for them.")
    return gates


class ComparedWorklist(Worklist):
    """One condition's trials, a batch of tasks at a time. Those after its verdict are never planned."""

    def __init__(self, sweep: Sweep, player: Player, writer: Writer, gate: EarlyStop) -> None:
        super().__init__(sweep, player, writer)
        self._gate = gate

    def has_work(self) -> bool:
        """First takes each look for which everything is played."""
        gate, writer = self._gate, self._writer
        while True:
            self._tasks = {*gate.reached(), *gate.next_batch()}
            if super().has_work():
                return True
            if gate.verdict:
                return False
            gate.look(load(writer.path))
            writer.add_gate(self.player.conditions[0].id, gate.to_json())


def verdicts(sweep: Sweep, against: str, out: str | Path) -> list[Comparison]:
    """Of this command's conditions, whatever else the folder holds. The gravest comes first."""
    old, new, own = load(against), load(out), {player.conditions[0].id for player in _compared(sweep)}
    names = [name for name, condition in new.conditions.items() if condition.id in own]
    found = [compare(old, new, new_condition=name) for name in names]
    return sorted(found, key=lambda one: list(EXIT_STATUS).index(one.verdict))
