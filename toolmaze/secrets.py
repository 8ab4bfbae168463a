"""Keeps keys out of whatever is printed or saved."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

SECRET_NAME = re.compile(
    r"(^|[_-])((api|access|secret)_?key|key|secret|password|passwd|authorization|credentials?|token"
    r"|access_key_id|bearer_token_\w+)$",
    re.I,
)
SHORTEST_KEY = 6  # anything shorter is a placeholder, and hiding it would only garble the text
KEY_SHAPE = re.compile(
    r"(?<![\w-])(sk-[\w*.-]{12,}|AIza[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|(gsk_|hf_|xai-|csk-|nvapi-)[A-Za-z0-9]{20}[\w-]*)"
    r"|(?i:(?<=bearer )(?=[\w.~+/=-]*\d|[\w.~+/=-]{16})[\w.~+/=-]{12,})"
)
HIDDEN = "[hidden]"
_KEY_IN_QUERY = re.compile(r"([?&](?:api[_-]?key|key|(?:access_)?token|sig)=)[^&\s'\"]+", re.I)
_CONTROL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_named_by_options: set[str] = set()


def treat_as_secret(variable: str) -> None:
    """Has this environment variable's value hidden, whatever its name."""
    _named_by_options.add(variable)


def _held() -> list[tuple[str, str]]:
    names = (name for name in os.environ if SECRET_NAME.search(name) or name in _named_by_options)
    return [(name, os.environ.get(name, "").strip()) for name in names]


def _is_unlike_a_word(name: str, value: str) -> bool:
    """`OPENAI_API_KEY=lm-studio` and `SORT_KEY=order_number` hold words that a reply may well use."""
    if len(value) < 8:
        return False
    if value.startswith("sk-") or (re.search(r"\d", value) and re.search(r"[A-Za-z]", value)):
        return True
    return len(value) >= (12 if name in _named_by_options or not re.search(r"(?<!API)_KEY$", name) else 20)


def held_keys() -> list[str]:
    """The environment's keys that no ordinary text could hold by chance."""
    return [value for name, value in _held() if _is_unlike_a_word(name, value)]


def _hidden(text: str, keys: Sequence[str]) -> str:
    for key in sorted(keys, key=len, reverse=True):
        for spelling in (key, quote(key, safe="", errors="replace"), json.dumps(key)[1:-1]):
            text = text.replace(spelling, HIDDEN)
    return text


def scrubbed(text: str) -> str:
    """An error's text, fit to print: no key, known or merely shaped like one, and no control code."""
    text = _hidden(_CONTROL_CODES.sub("", text), [key for _, key in _held() if len(key) >= SHORTEST_KEY])
    return _KEY_IN_QUERY.sub(rf"\1{HIDDEN}", KEY_SHAPE.sub(HIDDEN, text))


def keys_in(text: str, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if _hidden(text, [key]) != text]


def without_keys(value: Any, keys: Sequence[str]) -> Any:
    """Plain data with these keys hidden. Shapes are left alone: a signature or an id may have any."""
    if isinstance(value, str):
        return _hidden(value, keys)
    if isinstance(value, dict):
        return {without_keys(name, keys): without_keys(item, keys) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_keys(item, keys) for item in value]
    return value


def episode_without_keys(data: bytes) -> bytes:
    """A serialized episode with the environment's keys hidden.

    Its trial stays whole, since ids are made from it, and so does a value that the trial itself holds.
    """
    if not (keys := keys_in(data.decode(), held_keys())):
        return data
    episode = json.loads(data)
    trial = episode.pop("trial")
    public = keys_in(json.dumps(trial, ensure_ascii=False), keys)
    hidden = without_keys(episode, [key for key in keys if key not in public])
    return json.dumps({"trial": trial, **hidden}, separators=(",", ":")).encode()
