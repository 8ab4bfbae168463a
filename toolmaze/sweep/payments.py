"""Keeps a run folder's account of its models true: tries that a kill cut short, who answered, and prices."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Self

from toolmaze.llm import Reply
from toolmaze.llm.budget import Budget, Price, account_id
from toolmaze.llm.quirks import cap_took_the_room
from toolmaze.records import ModelSettings
from toolmaze.store import RunFolder, Spent, Writer
from toolmaze.store.folder import EPISODES, REPLIES, SPENT, payment, read_payment
from toolmaze.store.log import Appender, Log
from toolmaze.store.upgrade import misfiled_overflows

IN_FLIGHT = "in-flight.jsonl"  # there only while a run goes on, or after it was killed
MOST_NAMES = 50
_NEGLIGIBLE_USD = 1e-9


class Payments:
    """Entering it mends what earlier commands left. It is then the client's witness."""

    def __init__(self, writer: Writer, budget: Budget) -> None:
        self._writer, self._budget = writer, budget
        self._path = writer.path / IN_FLIGHT
        self._journal: Appender | None = None
        self._numbers = count()
        self._unsettled = 0

    def __enter__(self) -> Self:
        self._book_what_a_kill_left()
        for (name, api_base), price in self._budget.prices.items():
            self._reprice(name, api_base, price)
        for trial_id in misfiled_overflows(Log(self._writer.path / EPISODES), cap_took_the_room):
            self._writer.play_again(trial_id)
        return self

    def __exit__(self, *_: object) -> None:
        if self._journal:
            self._journal.close()
        if not self._unsettled:
            self._path.unlink(missing_ok=True)

    @contextmanager
    def in_flight(self, model: str, at_most: Spent, account: str) -> Iterator[None]:
        """If the process dies within the block, the next command books `at_most`."""
        self._journal = journal = self._journal or Appender(self._path, 0)
        number = str(next(self._numbers))
        journal.append(number, account, payment(model, at_most))
        self._unsettled += 1
        try:
            yield
        finally:
            self._unsettled -= 1
            journal.append(number, "", b"null")

    def served(self, model: str, reply: Reply, adapted: Sequence[str]) -> None:
        all_models = self._writer.manifest.served
        known = all_models.get(model, {})
        seen = {"snapshots": [reply.snapshot], "hosts": [reply.host], "adapted": adapted}
        new = {
            kind: [*known.get(kind, ()), *fresh]
            for kind, names in seen.items()
            if (fresh := [name for name in names if name and name not in known.get(kind, ())])
            and len(known.get(kind, ())) < MOST_NAMES
        }
        if new:
            self._writer.update(served={**all_models, model: known | new})

    def _book_what_a_kill_left(self) -> None:
        unsettled = {}
        for entry in Log(self._path):
            if entry.tag:
                unsettled[entry.key] = entry
            else:
                unsettled.pop(entry.key, None)
        for entry in unsettled.values():
            self._writer.add_payment(*read_payment(entry.data), entry.tag)
        self._path.unlink(missing_ok=True)

    def _payments(self, name: str, api_base: str | None) -> Iterator[Spent]:
        """Format 1 named no account. Its payments are this server's if no other has the model's name."""
        is_alone = {model.api_base for model in self._writer.manifest.models if model.name == name} <= {
            api_base
        }
        accounts = {account_id(name, api_base), ""} if is_alone else {account_id(name, api_base)}
        payments = (read_payment(one.data) for one in Log(self._writer.path / SPENT) if one.key in accounts)
        return (spent for model, spent in payments if model == name)

    def _reprice(self, name: str, api_base: str | None, price: Price) -> None:
        """Adds the one payment that brings the stored tokens to this price."""
        usd = assumed = 0.0
        unpriced = charged = 0
        for spent in self._payments(name, api_base):
            charged += spent.charged_calls
            if not spent.charged_calls and (spent.tokens or not spent.calls):  # without calls: a correction
                due = spent.prompt_tokens * price[0] + spent.completion_tokens * price[1]
                usd += due - spent.usd
                assumed += due * spent.uncounted_calls - spent.assumed_usd
                unpriced -= spent.unpriced_calls
        if charged and usd < 0:  # its upper bounds may rest on those charges, which beat a price
            usd = assumed = 0.0
        if unpriced or abs(usd) > _NEGLIGIBLE_USD:
            if not charged:  # or an episode's cost is the provider's own figure
                self._reprice_episodes(name, api_base, price)
            correction = Spent(usd=usd, unpriced_calls=unpriced, assumed_usd=assumed)
            self._writer.add_payment(name, correction, account_id(name, api_base))

    def _reprice_episodes(self, name: str, api_base: str | None, price: Price) -> None:
        """Each is stored again with its new cost, since a stored line is never edited."""

        def is_meant(model: ModelSettings | None) -> bool:
            return model is not None and (model.name, model.api_base) == (name, api_base)

        def cost(read: int | None, written: int | None) -> float | None:
            return None if read is None or written is None else read * price[0] + written * price[1]

        paid: dict[str, float] = defaultdict(float)
        for entry in Log(self._writer.path / REPLIES):
            reply = json.loads(entry.data)
            paid[entry.tag] += cost(reply.get("prompt_tokens"), reply.get("completion_tokens")) or 0
        for episode in RunFolder(self._writer.path).episodes():
            trial, usage = episode.trial, episode.usage
            asked = [trial.model, trial.critic] if trial.critic and usage.guard_model_calls else [trial.model]
            if any(map(is_meant, asked)):
                # An episode's tokens are not kept by model, so with two of them its cost becomes unknown.
                whole = (
                    cost(usage.prompt_tokens, usage.completion_tokens) if all(map(is_meant, asked)) else None
                )
                costs = {"cost_usd": whole, "paid_usd": None if whole is None else paid[trial.id]}
                self._writer.add(episode.model_copy(update={"usage": usage.model_copy(update=costs)}))
