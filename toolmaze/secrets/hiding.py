"""Hides a secret that is found anywhere in a record, everywhere in that record."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from toolmaze.records import Episode, Json, Trial
from toolmaze.secrets.finding import (
    HIDDEN,
    KNOWN_SHAPE,
    SHORTEST,
    holds_a_secret,
    is_secret_name,
    looks_random,
    secrets_in,
    texts_in,
)

UNMISTAKABLE = 10  # a secret this long is hidden even within a longer word
_WORD_EDGE = re.compile(r"(?<!\w)|(?!\w)|(?<=\\n)", re.ASCII)
_CONTROL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def _spellings(secret: str) -> list[str]:
    """As it is, within JSON, within JSON within JSON, within Python, and within a web address."""
    in_json = json.dumps(secret)[1:-1]
    escaped = [in_json, json.dumps(secret, ensure_ascii=False)[1:-1], json.dumps(in_json)[1:-1]]
    return [secret, *escaped, repr(secret)[1:-1], quote(secret, safe="", errors="replace")]


def _finder(texts: Collection[str]) -> Callable[[str], Iterator[tuple[int, int]]]:
    """Gives the places of these texts within another: the longest first, and a short one only as a word.

    A regular expression would take half a minute over a table of 5,000 passwords.
    """
    beginnings = {text[:SHORTEST] for text in texts}
    lengths = sorted({len(text) for text in texts}, reverse=True)

    def places(within: str) -> Iterator[tuple[int, int]]:
        done = 0
        for start in range(len(within)):
            if within[start : start + SHORTEST] not in beginnings or start < done:
                continue
            for end in (start + length for length in lengths if start + length <= len(within)):
                is_word = _WORD_EDGE.match(within, start) and _WORD_EDGE.match(within, end)
                if within[start:end] in texts and (is_word or end - start >= UNMISTAKABLE):
                    yield start, (done := end)
                    break

    return places


def _mask(secret: str) -> str:
    """The same in every episode, and different for each secret, so that no comparison changes."""
    digest = hashlib.sha256(secret.encode(errors="replace")).digest()
    return f"{HIDDEN}#{''.join(chr(ord('a') + byte % 26) for byte in digest[:5])}"


def _replaced(
    value: Any, texts: Collection[str], replacement: Callable[[str], str], quoting: bool = False
) -> Any:
    """Plain data with these texts replaced. `quoting` keeps JSON valid where one was a number in it."""
    places = _finder(texts)

    def in_text(text: str) -> str:
        parts, done = [], 0
        for start, end in places(text):
            new = replacement(text[start:end])
            if quoting and text[start:end].isdigit() and text.endswith(('":', '": '), 0, start):
                new = f'"{new}"'
            parts += [text[done:start], new]
            done = end
        return "".join(parts) + text[done:]

    def walk(item: Any, name: str) -> Any:
        if isinstance(item, dict):
            return {
                walk(key, "") if looks_random(str(key)) else key: walk(item[key], str(key)) for key in item
            }
        if isinstance(item, list | tuple):
            return [walk(inner, name) for inner in item]
        if type(item) is int and is_secret_name(name) and str(item) in texts:
            return replacement(str(item))
        return in_text(item) if isinstance(item, str) else item

    return walk(value, "") if texts else value


def hidden(value: Any, secrets: Iterable[str], mask: Callable[[str], str] = _mask) -> Any:
    """Plain data with these secrets masked, however they are spelt."""
    spelt = {spelling: secret for secret in sorted(secrets) for spelling in _spellings(secret)}
    return _replaced(value, spelt, lambda spelling: mask(spelt[spelling]), quoting=True)


def scrubbed(text: str) -> str:
    """An error's text, fit to print: no secret and no control code."""
    text = _CONTROL_CODES.sub("", text)
    # Here even a key that could be a word is hidden, since no score rests on this text.
    keys = [key for name, key in os.environ.items() if holds_a_secret(name) and len(key.strip()) >= 6]
    return str(hidden(text, secrets_in(text) | {key.strip() for key in keys}, lambda _: HIDDEN))


def episode_without_secrets(episode: Episode) -> Episode:
    """The episode, fit to store. Ids are made from its task and settings, so what they hold stays."""
    fields = episode.model_dump(exclude={"trial", "usage", "reading"}, exclude_defaults=True)
    fields["trial"] = episode.trial.model_dump(include={"aimed", "clean"})
    if not (found := secrets_in(fields)):
        return episode
    task = json.dumps(episode.trial.model_dump(exclude={"aimed", "clean"}), ensure_ascii=False).lower()
    spelt = {secret: _spellings(secret.lower())[2] for secret in found}  # as `task` would hold it
    public = {task[start:end] for start, end in _finder({*spelt.values()})(task)}
    fields = hidden(fields, [secret for secret in found if spelt[secret] not in public])
    fields["trial"] = {name: getattr(episode.trial, name) for name in Trial.model_fields} | fields["trial"]
    return Episode.model_validate(fields | {"usage": episode.usage, "reading": episode.reading})


def _as_text(messages: Sequence[Json]) -> str:
    return "\n".join(text for message in messages for text, _ in texts_in(message.get("content")))


def sealed(reply: Json, messages: Sequence[Json], held: frozenset[str]) -> Json:
    """A reply, fit to store. In place of a secret that it repeats, it notes where its request holds that.

    A resumed episode makes the same request, so `unsealed` gives its tools the real value.
    """
    found = secrets_in(reply["message"], held)
    for message in messages:
        found |= _in_content(str(message.get("content")), held)
    if not found:
        return reply
    shown, places = _as_text(messages), dict[str, list[int]]()
    spelt = {spelling: secret for secret in sorted(found) for spelling in _spellings(secret)}

    def replacement(spelling: str) -> str:
        secret = spelt[spelling]
        if (start := shown.find(secret)) < 0:  # the model made it up, so masking could not be undone
            is_unneeded = KNOWN_SHAPE.fullmatch(secret) and not reply["message"].get("tool_calls")
            return _mask(secret) if is_unneeded else spelling
        places[_mask(spelling)] = [start, start + len(secret), _spellings(secret).index(spelling)]
        return _mask(spelling)

    stored: Json = _replaced(reply, spelt, replacement)
    return stored | {"secrets": places} if places else stored


@lru_cache(maxsize=1024)
def _in_content(content: str, held: frozenset[str]) -> frozenset[str]:
    """Each request repeats the earlier ones' messages."""
    return frozenset(secrets_in(content, held))


def unsealed(stored: Json, messages: Sequence[Json]) -> Json:
    if "secrets" not in stored:
        return stored
    shown, reply = _as_text(messages), dict(stored)
    real = {
        mask: _spellings(shown[start:end])[kind] for mask, (start, end, kind) in reply.pop("secrets").items()
    }
    return dict(_replaced(reply, real, real.__getitem__))
