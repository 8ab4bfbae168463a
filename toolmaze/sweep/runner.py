"""Decides what is played when, and stores each episode as it ends."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from toolmaze.errors import Unfinished
from toolmaze.llm import Complete, ProviderError, Reply, Request
from toolmaze.llm.budget import CapReached
from toolmaze.llm.client import Client
from toolmaze.llm.models import is_local
from toolmaze.llm.preflight import Example
from toolmaze.prompts import system_prompt
from toolmaze.records import UNSCORED, Episode, ModelSettings, Trial
from toolmaze.store import Writer
from toolmaze.sweep.agenda import Agenda
from toolmaze.sweep.books import Books
from toolmaze.sweep.early_failures import EarlyFailures
from toolmaze.sweep.executor import Executor, server_of
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.progress import Bar, Tally, say
from toolmaze.threads import off_loop
from toolmaze.toolbox import GIVE_UP_SPEC

# More episodes run than calls are allowed at once, so that a freed slot is taken up straight away.
EPISODES_PER_SLOT = 2
GRACE_SECONDS = 5
MAX_ERRORS_IN_A_ROW = 100


class _Room:
    """Counts running episodes. One that only waits for another's call takes up no room."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._changed = asyncio.Event()

    def give(self, places: int) -> None:
        self._free += places
        self._changed.set()

    async def take(self) -> None:
        while self._free <= 0:
            self._changed.clear()
            await self._changed.wait()
        self._free -= 1


async def _as_another_sample(complete: Complete, request: Request) -> Reply:
    """A second clean run measures the noise, so it must not be given the first one's replies."""
    return await complete(replace(request, repeat=-1 - request.repeat))


class Runner:
    def __init__(self, sweep: Sweep, writer: Writer, books: Books, executor: Executor, tally: Tally) -> None:
        self._sweep, self._writer, self._executor, self._tally = sweep, writer, executor, tally
        self._config = sweep.config
        self._client = Client(
            writer,
            self._config.budget,
            executor.complete,
            concurrency=self._config.concurrency,
            max_retries=self._config.max_retries,
            rpm=self._config.rpm,
            tpm=self._config.tpm,
            share=self._config.share,
            witness=books,
        )
        self._errors_in_a_row: dict[str, int] = defaultdict(int)
        self._bar: Bar | None = None
        self._on_bar: list[Agenda] = []
        self._said: set[tuple[str, str]] = set()

    async def run(self, pending: list[Agenda]) -> None:
        """Plays these players' pending trials. Raises whatever stopped it early."""
        work = asyncio.create_task(self._guarded(self._play_all(pending)))
        work.add_done_callback(lambda _: self._client.stopped.set())
        try:
            await self._client.stopped.wait()
            # The calls in flight are paid for, so their replies are worth waiting for.
            await asyncio.wait(
                [work], timeout=None if isinstance(self._client.cause, CapReached) else GRACE_SECONDS
            )
        finally:
            work.cancel()
            await asyncio.wait([work])
            if self._bar:
                self._bar.close()
            await self._executor.release()
        if self._client.cause:
            raise self._client.cause

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._client.stop(error)

    async def _together(self, jobs: Iterable[Awaitable[None]]) -> None:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(self._guarded(job))

    async def _play_all(self, pending: list[Agenda]) -> None:
        await self._check_endpoints([agenda.player for agenda in pending])
        if self._client.cause:
            return
        for agenda in pending:
            agenda.plan()
        scripts = [agenda for agenda in pending if agenda.player.is_scripted]
        # Scripted episodes take no time, so beside real work they would spoil the estimate of what is left.
        self._on_bar = [agenda for agenda in pending if agenda not in scripts] or scripts
        await self._in_turn([*scripts, *(a for a in pending if a not in scripts and not a.player.model)])
        providers: dict[str, list[Agenda]] = defaultdict(list)
        for agenda in pending:
            if model := agenda.player.model:
                providers[model.api_base or model.name.split("/")[0]].append(agenda)
        await self._together(map(self._in_turn, providers.values()))

    async def _check_endpoints(self, pending: list[Player]) -> None:
        """Comes before the plan, so that a mistyped name or address leaves no trials that cannot run."""
        models = [model for player in pending for model in player.endpoints(self._sweep.scenarios)]
        example = self._example(pending) if models else None
        local = {server_of(model): model for model in models if is_local(model)}
        # One local server at a time fits in memory. The first to play is checked last, and stays up.
        for place, model in reversed(list(enumerate(local.values()))):
            say(f"Loading {model.name}")
            await self._start(model)
            await self._preflight(model, example)
            if place:
                await self._executor.release(model)
        for model in {model.model_dump_json(): model for model in models if not is_local(model)}.values():
            await self._executor.start(model)
            await self._preflight(model, example)
            await self._executor.release(model)

    def _example(self, players: list[Player]) -> Example:
        """What the preflight must be as large as."""
        scenario = self._sweep.scenarios.largest()
        variants = (variant for player in players for variant in player.variants(scenario))
        prompts = (system_prompt(variant["prompt"], variant["prompt_text"]) for variant in variants)
        return Example(
            [*scenario.tools, GIVE_UP_SPEC], len(scenario.request) + max(map(len, prompts), default=0)
        )

    async def _preflight(self, model: ModelSettings, example: Example | None) -> None:
        if not self._config.preflight or self._client.cause:
            return
        with suppress(CapReached):  # what costs nothing can still be played
            before = self._writer.spent.calls
            try:
                await self._client.preflight(model, example)
            except ProviderError as error:
                raise Unfinished(f"{model.name} failed its preflight: {error}") from None
            finally:
                self._tally.preflight_calls += self._writer.spent.calls - before

    async def _in_turn(self, agendas: list[Agenda]) -> None:
        for agenda in agendas:
            if self._client.cause:
                return
            local = [model for model in agenda.player.endpoints(self._sweep.scenarios) if is_local(model)]
            slots = [await self._start(model) for model in local]
            if agenda in self._on_bar and not self._bar:
                self._bar = Bar(self._bar_total, sum(one.done for one in self._on_bar))
            rounds = agenda.rounds()
            # Deciding on a round reads the whole folder, which must not stall other providers' calls.
            while not self._client.cause and (tasks := await off_loop(partial(next, rounds, None))):
                await self._pull(agenda, tasks, min(*slots, self._config.concurrency) if slots else None)
            for model in local:
                await self._executor.release(model)

    @property
    def _bar_total(self) -> int:
        return sum(agenda.total for agenda in self._on_bar)

    async def _start(self, model: ModelSettings) -> int:
        started = await self._executor.start(model)
        self._writer.add_provenance(model, started.provenance)
        return started.slots

    async def _pull(self, agenda: Agenda, tasks: Iterator[list[Trial]], local_slots: int | None) -> None:
        """Takes trials whenever there is room, until none is left or the run stops.

        On a local server a task's trials keep to one slot, which then reads their prompt only once.
        """
        player = agenda.player
        room = _Room(local_slots or self._config.concurrency * (EPISODES_PER_SLOT if player.model else 1))
        on_wait = (lambda _: None) if local_slots else room.give
        early = EarlyFailures(player.name, not (agenda.done or player.is_scripted or self._config.keep_going))
        async with asyncio.TaskGroup() as group:
            for batch in tasks if local_slots else ([trial] for task in tasks for trial in task):
                await room.take()
                if self._client.cause:
                    return
                job = group.create_task(self._guarded(self._play(agenda, batch, early, on_wait)))
                job.add_done_callback(lambda _: room.give(1))
        if not self._client.cause:
            self._keep(agenda, early.decide(at_end=True))

    async def _play(
        self, agenda: Agenda, batch: list[Trial], early: EarlyFailures, on_wait: Callable[[int], None]
    ) -> None:
        for trial in batch:
            if self._client.cause:
                return
            if not self._writer.has_episode(trial.id):  # or a resume would stop at the same trials for ever
                early.start(trial)
            complete = self._client.for_payer(trial.id, on_wait)
            if trial.scenario.mode == "P0" and not trial.scenario.is_control:
                complete = partial(_as_another_sample, complete)
            episode = await self._executor.play(trial, agenda.player.function, complete)
            self._warn(agenda.player, episode)
            self._keep(agenda, early.passed(episode))
            self._keep(agenda, early.decide())

    def _warn(self, player: Player, episode: Episode) -> None:
        """Says each kind of trouble once for a player."""
        if episode.traceback:
            line = (
                f"{player.name}: {episode.scenario.task_id} ended as {episode.outcome}.\n{episode.traceback}"
            )
        elif episode.ignored_prompt:
            line = (
                f"{player.name} never read toolbox.prompt or toolbox.messages, so its prompt had no effect."
            )
        else:
            return
        if (kind := (player.name, episode.outcome if episode.traceback else "prompt")) not in self._said:
            self._said.add(kind)
            say(line)

    def _keep(self, agenda: Agenda, episodes: list[Episode]) -> None:
        name = agenda.player.name
        for episode in episodes:
            tried_before = self._writer.has_episode(episode.trial.id)
            self._writer.add(episode)
            self._tally.count(episode)
            if self._bar and agenda in self._on_bar:
                self._bar.advance(self._bar_total, self._writer.spent)
            if episode.outcome not in UNSCORED:
                agenda.done += 1
                self._errors_in_a_row[name] = 0
            elif not tried_before:  # or trials that always fail would keep a resume from reaching the rest
                self._errors_in_a_row[name] += 1
                if self._errors_in_a_row[name] >= MAX_ERRORS_IN_A_ROW:
                    raise Unfinished(
                        f"{name} failed {MAX_ERRORS_IN_A_ROW} episodes in a row: {episode.detail}"
                    )
