"""Learns from a server's refusals what it takes, where that leaves the question to the model the same."""

import re
from dataclasses import replace

from toolmaze.llm.types import Changes, Request

SMALLEST_CAP = 16  # a context with less room than this for a reply is full
BYTES_IN_A_TOKEN = 3  # on the low side, so that a prompt is seldom underestimated
_CONTEXT = re.compile(
    r"(?:(?:context|model)[_ ](?:length|size|window|limit|len)(?: is(?: only)?| of|\W)\W{0,2}"
    r"|must be <= |must not exceed |max_total_tokens=|\d \+ \d+ > )(\d+)(?! ?[+\d])",
    re.I,
)
# vLLM's "at least N input tokens" is left out: N is merely one more than would fit.
_PROMPT = re.compile(
    r"(?<!at least )(?<!-)\b(\d+)\W{1,2}(?:input tokens|in (?:the|your) (?:messages|prompt)|inputs\W+tokens"
    r"|tokens from the input|\+ \d+ > )",
    re.I,
)
_NAMES_THE_CAP = re.compile(
    r"max_?(completion_|output_?|new_)?tokens|output tokens|(in|for) the completion", re.I
)
_WANTS_THE_NEW_NAME = re.compile(
    r"(?i)(use|with|try|send|set|by|favou?r of|requires?)\W+max_completion_tokens"
    r"|max_completion_tokens\W+instead"
)
_UNKNOWN_FIELD = re.compile(
    r"unsupported|not (supported|permitted|allowed)|unknown|unrecognized|unexpected|extra|additional", re.I
)
# What each field of an earlier reply is called next, if the server refuses it. None leaves it out.
_NEXT_NAME = {"reasoning_content": "reasoning"} | dict.fromkeys(
    ("reasoning", "reasoning_details", "reasoning_items", "thinking_blocks", "provider_specific_fields")
)


def _lengths(refusal: str) -> tuple[int | None, int | None]:
    """The context and the prompt, in tokens, as far as a refusal gives them."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", refusal)
    context, prompt = _CONTEXT.search(text), _PROMPT.search(text)
    return int(context[1]) if context else None, int(prompt[1]) if prompt else None


def _is_full(refusal: str) -> bool:
    context, prompt = _lengths(refusal)
    return bool(context and prompt and context - prompt < SMALLEST_CAP)


def cap_took_the_room(refusal: str, cap: int) -> bool:
    """Whether a request that was refused as too long might have been taken with a lower `max_tokens`."""
    is_named = _NAMES_THE_CAP.search(refusal) or re.search(rf"\b({cap}|{cap:,})\b", refusal)
    return bool(is_named) and cap > SMALLEST_CAP and not _is_full(refusal)


def is_opening(request: Request) -> bool:
    """Whether it puts a task to the model, which has added nothing to it yet."""
    return bool(request.tools) and all(message["role"] != "assistant" for message in request.messages)


class Quirks:
    """What one server has refused so far."""

    def __init__(self) -> None:
        self.notes: dict[str, str] = {}  # what is changed, in words, by field
        self._cap_name = "max_tokens"
        self._renamed: dict[str, str | None] = {}
        self._context: int | None = None  # known once the server has counted the cap toward it

    def applied(self, request: Request) -> Request:
        if not self.notes:
            return request
        cap = request.max_tokens
        if self._context and request.changes.max_tokens is None:
            # Near the end the estimate is too rough, and the server is left to say what fits.
            cap = min(cap, max(self._context - request.size // BYTES_IN_A_TOKEN, self._context // 4))
        lowered = cap if cap < request.model.max_tokens else None
        return replace(request, changes=Changes(lowered, self._cap_name, tuple(self._renamed.items())))

    def with_other_names(self, sent: Request, refusal: str) -> Request | None:
        """The request with its fields as the server may take them, if the refusal names one."""
        if _WANTS_THE_NEW_NAME.search(refusal):
            self._cap_name = "max_completion_tokens"
            self.notes["cap name"] = "max_tokens is sent as max_completion_tokens"
        elif _UNKNOWN_FIELD.search(refusal):
            for field in {key for message in sent.messages for key in message} & _NEXT_NAME.keys():
                name = dict(sent.changes.renamed).get(field, field)
                if name and re.search(rf"\b{name}\b", refusal) and self._renamed.get(field, field) == name:
                    self._renamed[field] = new = _NEXT_NAME[name]
                    self.notes[field] = (
                        f"{field} is sent back as {new}" if new else f"{field} is not sent back"
                    )
        again = self.applied(sent)
        return again if again.changes[1:] != sent.changes[1:] else None

    def may_count_the_cap(self, sent: Request, refusal: str) -> bool:
        """Whether the server may have counted `max_tokens` toward the length that it refused."""
        if sent.changes.max_tokens or self._context or is_opening(sent):
            return True
        context = _lengths(refusal)[0]
        total = max(map(int, re.findall(r"\d{3,9}", refusal.replace(",", ""))), default=0)
        # A token is at least a byte, so the prompt alone cannot reach such a total.
        is_unreachable = context is not None and total > max(context, sent.max_tokens, sent.size)
        return is_unreachable or cap_took_the_room(refusal, sent.max_tokens)

    def took_a_lower_cap(self, sent: Request, refusal: str) -> None:
        self._context = _lengths(refusal)[0] or self._context
        context = f"a context of {self._context:,} tokens" if self._context else "the server's context"
        self.notes["cap"] = f"max_tokens is lowered from {sent.model.max_tokens:,} to fit {context}"


def with_lower_cap(sent: Request, refusal: str) -> Request | None:
    """The request with a cap that may fit the context, or None if none can."""
    cap, (context, prompt) = sent.max_tokens, _lengths(refusal)
    if cap <= SMALLEST_CAP or _is_full(refusal):
        return None
    if context and prompt and context - prompt < cap:
        lower = context - prompt
    elif context and context // 4 <= (room := context - sent.size // BYTES_IN_A_TOKEN) < cap:
        lower = room
    else:
        lower = max(SMALLEST_CAP, min(cap, context or cap) // 2)
    return replace(sent, changes=sent.changes._replace(max_tokens=lower))
