"""Runs a checked sweep into its folder, on a thread of its own, and says how it ended."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolmaze.errors import Interrupted, Unfinished
from toolmaze.llm.models import is_local
from toolmaze.records import UNSCORED
from toolmaze.store import Writer
from toolmaze.sweep.agenda import Agenda
from toolmaze.sweep.books import Books
from toolmaze.sweep.executor import ExecutionSettings, Executor
from toolmaze.sweep.grid import Sweep
from toolmaze.sweep.identity import what_changed
from toolmaze.sweep.progress import Tally, say, summary
from toolmaze.sweep.runner import Runner
from toolmaze.threads import on_thread

if TYPE_CHECKING:
    from toolmaze.analysis.versions import Comparison

ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
RESUME = "Run the same command again to resume."


def describe(sweep: Sweep, writer: Writer) -> None:
    """Records what may change without a rerun, such as labels, and says what runs anew and why."""
    config, manifest = sweep.config, writer.manifest
    for scenario in chain.from_iterable(sweep.scenarios.tasks(outlines=True)):
        writer.check_scenario(scenario)
    labels, inherited, lines = dict(manifest.labels), dict(manifest.inherited), []
    for player in sweep.players:
        for key, (condition, code) in player.conditions.items():
            lines.append(what_changed(condition, manifest))
            if key in inherited and inherited[key] is None:
                inherited[key] = code
            if label := player.label:
                if key in manifest.conditions and (old := labels.get(key, condition.name)) != label:
                    lines.append(f"Nothing in {old} changed, so its results are now called {label}.")
                labels[key] = label
    for line in dict.fromkeys(filter(None, lines)):
        say(line)
    writer.update(
        labels=labels,
        inherited=inherited,
        prompt_labels=manifest.prompt_labels | config.prompt_labels,
        sizes=manifest.sizes | config.sizes,
        moved=manifest.moved | {new: old for old, new in config.moved.items()},
    )


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A model call makes many short-lived objects, and each collection walks litellm's million old ones."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], ALLOCATIONS_BETWEEN_COLLECTIONS), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


async def _work(
    sweep: Sweep, writer: Writer, books: Books, pending: list[Agenda], tally: Tally, client: Any
) -> None:
    config = sweep.config
    settings = ExecutionSettings(
        config.concurrency,
        config.deadline,
        config.agent_timeout,
        tuple(config.moved.items()),
    )
    if client is None and config.scheduler is None:
        await Runner(sweep, writer, books, Executor(settings), tally).run(pending)
    else:
        from toolmaze.sweep.cluster import connected

        async with connected(client or config.scheduler, settings) as cluster:
            await Runner(sweep, writer, books, cluster, tally).run(pending)


def _all_local(writer: Writer) -> bool:
    conditions = writer.manifest.conditions.values()
    models = [model for condition in conditions for model in (condition.model, condition.critic) if model]
    return bool(models) and all(map(is_local, models))


def execute(sweep: Sweep, out: str | Path, client: Any = None) -> "list[Comparison]":
    """Plays every trial that `out` does not hold yet. Raises `Unfinished` if any is left unscored.

    With `against`, it plays only until the verdicts are in, and returns them.
    """
    tally, old = Tally(), sweep.config.against
    if old:
        from toolmaze.sweep import against

    gates = against.gates_of(sweep, old, out) if old else []
    with Writer(out) as writer, Books(writer, sweep.config.budget) as books:
        describe(sweep, writer)
        agendas = [
            Agenda(sweep, player, writer, tally)
            for player in sweep.players
            if not any(player is one for one, *_ in gates)
        ]
        agendas += [
            against.GatedAgenda(sweep, player, writer, tally, own, gate) for player, own, gate in gates
        ]
        for agenda in agendas:
            agenda.begin()
        before = writer.spent
        try:
            if pending := [agenda for agenda in agendas if agenda.done < agenda.total]:
                with _collecting_seldom():
                    on_thread(_work(sweep, writer, books, pending, tally, client))
        except KeyboardInterrupt:
            raise Interrupted(f"What was played is saved. {RESUME}") from None
        except Unfinished as stop:
            cause = str(stop).rstrip(".")
            raise Unfinished(f"{cause}." if "to resume" in cause else f"{cause}. {RESUME}") from None
        finally:
            if tally.outcomes or tally.earlier or writer.spent != before:
                say(summary(tally, before, writer.spent, _all_local(writer)))
    if old:
        return against.verdicts(sweep, old, out)
    if tally.left:
        causes = " or ".join(cause for outcome, cause in UNSCORED.items() if tally.outcomes[outcome])
        raise Unfinished(
            f"{tally.errored:,} of {tally.planned:,} episodes are unscored because {causes} "
            f"(last: {tally.last_error.rstrip('.')}). {RESUME}"
        )
    return []
