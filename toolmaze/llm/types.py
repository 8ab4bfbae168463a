"""What a model is asked, what it answers, and the two ways in which asking fails."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from toolmaze.errors import Unfinished
from toolmaze.records import Json, ModelSettings, Record, content_id


@dataclass(frozen=True)
class Request:
    """Messages and tools are in OpenAI form, whatever the provider and the tool format. Never edit them."""

    model: ModelSettings
    messages: Sequence[Json]
    tools: Sequence[Json] = ()
    repeat: int = 0

    @cached_property
    def key(self) -> str:
        """Equal for requests that may share one reply."""
        settings = self.model.model_dump(mode="json", exclude_defaults=True)
        return content_id([settings, self.messages, self.tools, self.repeat])


class Reply(Record):
    """One answer of a model, with its calls as they were sent. Unknown is None."""

    message: Json  # the assistant's message in OpenAI form
    finish: Literal["stop", "truncated", "context_overflow", "unparsed_call"] = "stop"
    detail: str | None = None  # why it did not simply stop
    prompt_tokens: int | None = None  # those read from the provider's cache included
    completion_tokens: int | None = None
    cost_usd: float | None = None
    paid: bool = True  # False for a stored or shared copy

    @property
    def text(self) -> str:
        return self.message.get("content") or ""


Complete = Callable[[Request], Awaitable[Reply]]


class ProviderError(Exception):
    """A request failed after its retries. The episode is left unscored, and runs again on resume."""


class StopRun(Unfinished):
    """No further request can succeed (a bad key, a spent quota or budget), so the whole run stops."""
