"""`--against`: plays only until the comparison has its verdict. Importing this loads pandas."""

from dataclasses import replace
from pathlib import Path

from toolmaze.analysis import load
from toolmaze.analysis.against import EarlyStop
from toolmaze.analysis.comparison import EXIT_STATUS, Comparison, compare
from toolmaze.errors import UserError
from toolmaze.store import RunFolder, is_run_folder
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.progress import say


def _is_compared(player: Player) -> bool:
    """Reference agents beside a model or a user's agent are only context, and play in full."""
    return not (player.is_scripted and player.config.has_subjects)


def _compared(sweep: Sweep) -> list[Player]:
    """Each with one condition."""
    players = filter(_is_compared, sweep.players)
    return [replace(player, conditions=[condition]) for player in players for condition in player.conditions]


def early_stops(sweep: Sweep, against: str, out: str | Path) -> dict[Player, EarlyStop | None]:
    """Who plays, and until when. Raises `UserError` if the old run cannot be compared with this one."""
    if Path(against).expanduser().resolve() == Path(out).expanduser().resolve():
        raise UserError("--against names this run's own folder. Give the new run another --out.")
    old, players = load(against), _compared(sweep)
    stops: dict[Player, EarlyStop | None] = {one: None for one in sweep.players if not _is_compared(one)}
    stored = RunFolder(out).manifest.gates if is_run_folder(out) else {}
    for player in players:
        (condition,) = player.conditions
        scenarios = (one for task in sweep.scenarios.tasks() for one in task if one.suite == condition.suite)
        stops[player] = stop = EarlyStop(
            old,
            condition,
            scenarios,
            sweep.config.margin,
            label=player.label,
            stored=stored.get(condition.id),
            gates=len(players),
        )
        if stop.skipped:
            say(f"{stop.skipped:,} tasks are left out, since {against} has no score for them.")
    return stops


def verdicts(sweep: Sweep, against: str, out: str | Path) -> list[Comparison]:
    """Of this command's conditions, whatever else the folder holds. The gravest comes first."""
    old, new, own = load(against), load(out), {player.conditions[0].id for player in _compared(sweep)}
    names = [name for name, condition in new.conditions.items() if condition.id in own]
    found = [compare(old, new, new_condition=name) for name in names]
    return sorted(found, key=lambda one: list(EXIT_STATUS).index(one.verdict))
