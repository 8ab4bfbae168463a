"""Learns from a server's refusals what it takes, where that leaves the question to the model the same."""

import re
from dataclasses import replace

from toolmaze.llm.failures import Failure
from toolmaze.llm.types import Fit, Request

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


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1]) if found else None


def _plain_numbers(refusal: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", refusal)


def cap_took_the_room(refusal: str, cap: int) -> bool:
    """Whether a request that was refused as too long might have been taken with a lower `max_tokens`."""
    text = _plain_numbers(refusal)
    context, prompt = _number(_CONTEXT, text), _number(_PROMPT, text)
    if context and prompt and context - prompt < SMALLEST_CAP:
        return False
    return bool(_NAMES_THE_CAP.search(text) or re.search(rf"\b{cap}\b", text)) and cap > SMALLEST_CAP


def is_opening(request: Request) -> bool:
    """Whether it puts a task to the model, which has added nothing to it yet."""
    return bool(request.tools) and all(message["role"] != "assistant" for message in request.messages)


class Fitter:
    """One server's quirks. `notes` says in words what was changed."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._cap_name = "max_tokens"
        self._renamed: dict[str, str | None] = {}
        self._context: int | None = None  # known once the server has counted the cap toward it

    def fitted(self, request: Request) -> Request:
        if not self.notes:
            return request
        cap = request.max_tokens
        if self._context and request.fit.max_tokens is None:
            # Near the end the estimate is too rough, and the server is left to say what fits.
            cap = min(cap, max(self._context - request.size // BYTES_IN_A_TOKEN, self._context // 4))
        lowered = cap if cap < request.model.max_tokens else None
        return replace(request, fit=Fit(lowered, self._cap_name, tuple(self._renamed.items())))

    def refitted(self, sent: Request, failure: Failure) -> Request | None:
        """The request in a form that the server may take, or None."""
        if failure.kind == "context_overflow":
            return self._with_lower_cap(sent, _plain_numbers(str(failure)))
        if failure.kind not in ("refused", "setting"):
            return None
        text = str(failure)
        if _WANTS_THE_NEW_NAME.search(text):
            self._cap_name = "max_completion_tokens"
            self._note("max_tokens is sent as max_completion_tokens")
        elif _UNKNOWN_FIELD.search(text):
            self._rename_fields(sent, text)
        again = self.fitted(sent)
        return again if again.fit[1:] != sent.fit[1:] else None

    def _rename_fields(self, sent: Request, refusal: str) -> None:
        names = dict(sent.fit.renamed)
        for field in {key for message in sent.messages for key in message} & _NEXT_NAME.keys():
            name = names.get(field, field)
            if name and re.search(rf"\b{name}\b", refusal) and self._renamed.get(field, field) == name:
                self._renamed[field] = new = _NEXT_NAME[name]
                self.notes = [note for note in self.notes if not note.startswith(f"{field} ")]
                self._note(f"{field} is sent back as {new}" if new else f"{field} is not sent back")

    def _with_lower_cap(self, sent: Request, refusal: str) -> Request | None:
        cap, context, prompt = sent.max_tokens, _number(_CONTEXT, refusal), _number(_PROMPT, refusal)
        estimate = sent.size // BYTES_IN_A_TOKEN
        if cap <= SMALLEST_CAP or (context and prompt and context - prompt < SMALLEST_CAP):
            return None
        if not (cap_took_the_room(refusal, cap) or self._counts_the_cap(sent, refusal, context)):
            return None
        if context and prompt and context - prompt < cap:
            lower = context - prompt
        elif context and context // 4 <= context - estimate < cap:
            lower = context - estimate
        else:
            lower = max(SMALLEST_CAP, min(cap, context or cap) // 2)
        return replace(sent, fit=sent.fit._replace(max_tokens=lower))

    def with_half_the_cap(self, sent: Request) -> Request | None:
        if sent.max_tokens <= SMALLEST_CAP:
            return None
        return replace(sent, fit=sent.fit._replace(max_tokens=max(SMALLEST_CAP, sent.max_tokens // 2)))

    def _counts_the_cap(self, sent: Request, refusal: str, context: int | None) -> bool:
        """For a server that does not say so."""
        if sent.fit.max_tokens or self._context or is_opening(sent):
            return True
        total = max(map(int, re.findall(r"\d{3,9}", refusal)), default=0)
        # A total that the prompt alone cannot reach, since a token is at least a byte.
        return context is not None and total > max(context, sent.max_tokens, sent.size)

    def took(self, sent: Request, refusal: Failure) -> None:
        """Learns from a request that was taken after its cap was lowered for `refusal`."""
        self._context = _number(_CONTEXT, _plain_numbers(str(refusal))) or self._context
        context = f"a context of {self._context:,} tokens" if self._context else "the server's context"
        self._note(f"max_tokens is lowered from {sent.model.max_tokens:,} to fit {context}")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
