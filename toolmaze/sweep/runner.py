"""Decides what is played when, and stores each episode as it ends."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

from toolmaze.agents.judge import read_answer
from toolmaze.agents.play import play
from toolmaze.errors import Unfinished
from toolmaze.llm import Complete, ProviderError, Reply, Request
from toolmaze.llm.budget import CapReached
from toolmaze.llm.client import Client
from toolmaze.llm.models import is_local
from toolmaze.llm.preflight import Example
from toolmaze.prompts import system_prompt
from toolmaze.records import UNSCORED, Episode, ModelSettings, Trial
from toolmaze.registry import family_of
from toolmaze.scoring import with_verdict
from toolmaze.secrets import episode_without_secrets
from toolmaze.store import Writer
from toolmaze.sweep.early_failures import EarlyFailures
from toolmaze.sweep.grid import Player, Sweep, distinct, is_unread
from toolmaze.sweep.payments import Payments
from toolmaze.sweep.progress import Bar, Tally, say
from toolmaze.sweep.servers import Servers, server_of
from toolmaze.sweep.worklist import Worklist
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
    def __init__(
        self, sweep: Sweep, writer: Writer, payments: Payments, servers: Servers, tally: Tally
    ) -> None:
        self._sweep, self._writer, self._servers, self._tally = sweep, writer, servers, tally
        self._config = config = sweep.config
        self._client = Client(
            writer,
            config.budget,
            servers.complete,
            concurrency=config.concurrency,
            max_retries=config.max_retries,
            rpm=config.rpm,
            tpm=config.tpm,
            share=config.share,
            witness=payments,
        )
        # Episodes on real tools may share state, whoever plays them.
        families = map(family_of, sweep.scenarios.examples.values())
        self._turns = {family: asyncio.Semaphore(family.at_once) for family in families if family.at_once}
        self._errors_in_a_row: Counter[str] = Counter()
        self._bar = Bar()
        self._on_bar: list[Worklist] = []
        self._said: set[tuple[str, str]] = set()

    async def run(self, pending: list[Worklist], unread: Callable[[], Iterator[Episode]]) -> None:
        """Plays the pending trials, and then has the judge read. Raises whatever stopped it early."""
        work = asyncio.create_task(self._guarded(self._work(pending, unread)))
        work.add_done_callback(lambda _: self._client.stopped.set())
        try:
            await self._client.stopped.wait()
            # The calls in flight are paid for, so their replies are worth waiting for.
            is_capped = isinstance(self._client.cause, CapReached)
            await asyncio.wait([work], timeout=None if is_capped else GRACE_SECONDS)
        finally:
            work.cancel()
            await asyncio.wait([work])
            self._bar.close()
            await self._servers.release()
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

    async def _work(self, pending: list[Worklist], unread: Callable[[], Iterator[Episode]]) -> None:
        # Before the plan, so that a mistyped name or address leaves no trials that cannot run.
        await self._check_servers([worklist.player for worklist in pending])
        if self._client.cause:
            return
        self._sweep.scenarios.keep_in(self._writer)
        for worklist in pending:
            worklist.plan()
        # Scripted episodes take no time, so beside real work they would spoil the estimate of what is left.
        self._on_bar = [worklist for worklist in pending if not worklist.player.is_scripted] or pending
        agents = [worklist for worklist in pending if not worklist.player.model]
        await self._in_turn(sorted(agents, key=lambda worklist: not worklist.player.is_scripted))
        providers: dict[str, list[Worklist]] = defaultdict(list)
        for worklist in pending:
            if model := worklist.player.model:
                providers[model.api_base or model.name.split("/")[0]].append(worklist)
        await self._together(map(self._in_turn, providers.values()))
        self._bar.close()
        if (judge := self._sweep.judge) and not self._client.cause:
            say(f"{judge.name} reads the answers.")
            slots = await self._start(judge) if is_local(judge) else self._config.concurrency
            episodes = unread()
            await self._together(self._read(episodes, judge) for _ in range(slots))

    async def _read(self, episodes: Iterator[Episode], judge: ModelSettings) -> None:
        """Several of these share the iterator. Each episode is stored again, with its reading."""
        for episode in episodes:
            if self._client.cause:
                return
            read = await read_answer(episode, judge, self._client.for_payer(f"judge {episode.trial.id}"))
            if is_unread(read, judge):
                self._tally.unread += 1
                self._count_error(judge.name, "its provider gave no reply")
            else:
                self._writer.add(with_verdict(read))
                self._tally.read += 1
                self._errors_in_a_row[judge.name] = 0

    async def _check_servers(self, players: list[Player]) -> None:
        models = distinct(model for player in players for model in player.models)
        local = list({server_of(model): model for model in models if is_local(model)}.values())
        # One local server at a time fits in memory. The first to play is checked last, and stays up.
        for model in reversed(local):
            say(f"Loading {model.name}")
            await self._start(model)
            await self._preflight(model, players)
            if model is not local[0]:
                await self._servers.release(model)
        for model in models:
            if not is_local(model):
                await self._servers.start(model)
                await self._preflight(model, players)
                await self._servers.release(model)

    async def _preflight(self, model: ModelSettings, players: list[Player]) -> None:
        if not self._config.preflight or self._client.cause:
            return
        # It must be as large as the largest first request.
        scenario = self._sweep.scenarios.largest()
        prompts = (
            system_prompt(one.prompt, one.prompt_text) for player in players for one in player.conditions
        )
        example = Example([*scenario.tools, GIVE_UP_SPEC], len(scenario.request) + max(map(len, prompts)))
        before = self._writer.spent.calls
        try:
            with suppress(CapReached):  # what costs nothing can still be played
                await self._client.preflight(model, example)
        except ProviderError as error:
            raise Unfinished(f"{model.name} failed its preflight: {error}") from None
        finally:
            self._tally.preflight_calls += self._writer.spent.calls - before

    async def _start(self, model: ModelSettings) -> int:
        started = await self._servers.start(model)
        self._writer.add_provenance(model, started.provenance)
        return started.slots

    async def _in_turn(self, worklists: list[Worklist]) -> None:
        for worklist in worklists:
            if self._client.cause:
                return
            local = [model for model in worklist.player.models if is_local(model)]
            slots = [await self._start(model) for model in local]
            if worklist in self._on_bar:
                self._show_progress()
            while not self._client.cause:
                await self._play_round(worklist, min(*slots, self._config.concurrency) if slots else None)
                # Deciding on a round may read the whole folder, which must not stall other providers' calls.
                if not await off_loop(worklist.has_work):
                    break
                worklist.plan()  # even after a stop, or the folder would look finished
            for model in local:
                await self._servers.release(model)

    async def _play_round(self, worklist: Worklist, local_slots: int | None) -> None:
        """Takes trials whenever there is room, until none is left or the run stops.

        On a local server a task's trials keep to one slot, which then reads their prompt only once.
        """
        player, batches = worklist.player, worklist.pending()
        room = _Room(local_slots or self._config.concurrency * (EPISODES_PER_SLOT if player.model else 1))
        is_shared = bool(local_slots or self._turns)  # then a waiting episode frees nothing
        on_wait = (lambda _: None) if is_shared else room.give
        if not local_slots:
            batches = ([trial] for task in batches for trial in task)
        early = EarlyFailures(
            player.name, not (worklist.done or player.is_scripted or self._config.keep_going)
        )
        async with asyncio.TaskGroup() as group:
            for batch in batches:
                await room.take()
                if self._client.cause:
                    return
                job = group.create_task(self._guarded(self._play(worklist, batch, early, on_wait)))
                job.add_done_callback(lambda _: room.give(1))
        if not self._client.cause:
            self._keep(worklist, early.decide(at_end=True))

    async def _play(
        self, worklist: Worklist, batch: list[Trial], early: EarlyFailures, on_wait: Callable[[int], None]
    ) -> None:
        player = worklist.player
        for trial in batch:
            complete = self._client.for_payer(trial.id, on_wait, self._sweep.owner_of(trial))
            if trial.scenario.mode == "P0" and not trial.scenario.is_control:
                complete = partial(_as_another_sample, complete)
            async with self._turns.get(family_of(trial.scenario)) or nullcontext():
                if self._client.cause:
                    return
                if not self._writer.has_episode(
                    trial.id
                ):  # or a resume would stop at the same trials for ever
                    early.start(trial)
                episode = await play(
                    trial, complete, agent=player.function, agent_timeout=self._config.agent_timeout
                )
            if episode.detail or episode.traceback:  # these may be printed
                episode = episode_without_secrets(episode)
            self._warn(player, episode)
            self._keep(worklist, early.passed(episode))
            self._keep(worklist, early.decide())

    def _warn(self, player: Player, episode: Episode) -> None:
        """Says each kind of trouble once for a player."""
        if episode.traceback:
            kind: str = episode.outcome
            line = f"{player.name}: {episode.scenario.task_id} ended as {kind}.\n{episode.traceback}"
        elif episode.ignored_prompt:
            kind = "prompt"
            line = (
                f"{player.name} never read toolbox.prompt or toolbox.messages, so its prompt had no effect."
            )
        else:
            return
        if (player.name, kind) not in self._said:
            self._said.add((player.name, kind))
            say(line)

    def _keep(self, worklist: Worklist, episodes: list[Episode]) -> None:
        for episode in episodes:
            for version in self._sweep.versions:
                version.save(self._writer)
            tried_before = self._writer.has_episode(episode.trial.id)
            self._writer.add(episode)
            self._tally.count(episode)
            if episode.outcome in UNSCORED:
                worklist.failed.add(episode.trial.id)
            else:
                worklist.done += 1
                self._errors_in_a_row[worklist.player.name] = 0
            if worklist in self._on_bar:
                self._show_progress()
            # Counting trials that always fail would keep a resume from reaching the rest.
            if episode.outcome in UNSCORED and not tried_before:
                self._count_error(worklist.player.name, episode.detail)

    def _count_error(self, name: str, detail: str | None) -> None:
        self._errors_in_a_row[name] += 1
        if self._errors_in_a_row[name] >= MAX_ERRORS_IN_A_ROW:
            raise Unfinished(f"{name} failed {MAX_ERRORS_IN_A_ROW} episodes in a row: {detail}")

    def _show_progress(self) -> None:
        ended = sum(one.done + len(one.failed) for one in self._on_bar)
        self._bar.show(ended, sum(one.total for one in self._on_bar), self._writer.spent)
