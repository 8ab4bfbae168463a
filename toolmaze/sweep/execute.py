"""Runs a checked sweep into its folder, on a thread of its own, and says how it ended."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolmaze.errors import Interrupted, Unfinished
from toolmaze.llm.models import is_local
from toolmaze.records import UNSCORED, Episode
from toolmaze.registry import family_of, is_shipped
from toolmaze.store import Writer
from toolmaze.sweep.grid import Sweep, is_unread
from toolmaze.sweep.payments import Payments
from toolmaze.sweep.progress import Tally, say, warnings
from toolmaze.sweep.runner import Runner
from toolmaze.sweep.servers import Servers, ServerSettings
from toolmaze.sweep.worklist import Worklist
from toolmaze.threads import on_thread

if TYPE_CHECKING:
    from toolmaze.analysis.comparison import Comparison

ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
RESUME = "Run the same command again to resume."


def execute(sweep: Sweep, out: str | Path, client: Any = None) -> "list[Comparison]":
    """Plays every trial that `out` does not hold yet. Raises `Unfinished` if any is left unscored.

    With `against`, it plays only until the verdicts are in, and returns them.
    """
    config, old = sweep.config, sweep.config.against
    sweep.scenarios.make_all()  # a bad one must leave no folder behind
    if old:
        from toolmaze.sweep.against import early_stops, verdicts
    stops = early_stops(sweep, old, out) if old else dict.fromkeys(sweep.players)
    with sweep.writing(out) as writer, Payments(writer, config.budget) as payments:
        _check_scenarios(sweep, writer)
        worklists = [Worklist(sweep, player, writer, stop) for player, stop in stops.items()]
        for worklist in worklists:
            worklist.reopen_other_limits()
        tally = _play(sweep, writer, payments, worklists, client)
        if not all(is_shipped(family_of(one)) for one in sweep.scenarios.examples.values()):
            for line in warnings(_episodes(worklists, writer)):
                say(line)
    if tally.unread:
        raise Unfinished(f"The judge's provider failed on {tally.unread:,} answers. {RESUME}")
    if old:
        return verdicts(sweep, old, out)
    if tally.errored:
        causes = " or ".join(cause for outcome, cause in UNSCORED.items() if tally.outcomes[outcome])
        raise Unfinished(
            f"{tally.errored:,} of {sum(one.total for one in worklists):,} episodes are unscored because "
            f"{causes} (last: {tally.last_error.rstrip('.')}). {RESUME}"
        )
    return []


def _check_scenarios(sweep: Sweep, writer: Writer) -> None:
    conditions = {one.suite: one for player in sweep.players for one in player.conditions}
    for scenario in chain.from_iterable(sweep.scenarios.tasks(outlines=True)):
        writer.check_scenario(scenario, conditions[scenario.suite])


def _episodes(worklists: list[Worklist], writer: Writer) -> Iterator[Episode]:
    """The scored episodes that this command asks for, whenever they were played."""
    return filter(None, (writer.scored(key) for worklist in worklists for key in worklist.scored_ids()))


def _play(sweep: Sweep, writer: Writer, payments: Payments, worklists: list[Worklist], client: Any) -> Tally:
    config, judge, tally, before = sweep.config, sweep.judge, Tally(), writer.spent
    settings = ServerSettings.of(config)
    pending = [worklist for worklist in worklists if worklist.has_work()]

    def unread() -> Iterator[Episode]:
        return (episode for episode in _episodes(worklists, writer) if judge and is_unread(episode, judge))

    async def work() -> None:
        if client is None and config.scheduler is None:
            await Runner(sweep, writer, payments, Servers(settings), tally).run(pending, unread)
            return
        from toolmaze.sweep.cluster import connected

        async with connected(client or config.scheduler, settings) as cluster:
            await Runner(sweep, writer, payments, cluster, tally).run(pending, unread)

    try:
        if pending or (judge and any(unread())):
            with _collecting_seldom():
                on_thread(work())
    except KeyboardInterrupt:
        raise Interrupted(f"What was played is saved. {RESUME}") from None
    except Unfinished as stop:
        cause = str(stop).rstrip(".")
        raise Unfinished(f"{cause}." if "to resume" in cause else f"{cause}. {RESUME}") from None
    finally:
        planned, done = sum(one.total for one in worklists), sum(one.done for one in worklists)
        if tally.outcomes or done or writer.spent != before:
            all_local = all(map(is_local, filter(None, [*writer.manifest.models, judge])))
            say("\n".join([*tally.counts(planned, done), *tally.costs(before, writer.spent, all_local)]))
    return tally


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A model call makes many short-lived objects, and each collection walks litellm's million old ones."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], ALLOCATIONS_BETWEEN_COLLECTIONS), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
