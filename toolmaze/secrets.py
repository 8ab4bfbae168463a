"""The one finder of secrets. What it finds anywhere in a record is hidden everywhere in that record."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_args
from urllib.parse import quote, unquote

from toolmaze.records import Conduct, Episode, Json, Outcome, Trial

HIDDEN = "[hidden]"
SHORTEST = 4  # anything shorter is a placeholder, and hiding it would only garble the text
UNMISTAKABLE = 10  # a secret this long is hidden even within a longer word

_NAME = re.compile(
    r"(^|_)(pass(word|wd|phrase|code|wort)s?(_hash)?|pwd|(db|smtp|user|admin)_pass|secrets?|credentials?|auth"
    r"|authorization|cookies?|(api|access|auth|refresh|session)?token|bearer(_token_\w+)?|jwt"
    r"|(api|access|secret|private|signing|encryption|account|master|subscription)_?keys?|access_key_id"
    r"|dsn|(database|db)_ur[il]|connection_string"
    r"|contraseña|senha|mot_de_passe|пароль|密码|パスワード)_?\d*$"
)
_NOT_A_CREDENTIAL = re.compile(
    r"(next|prev|previous|page|paging|pagination|continuation|cursor|sync|idempotency|per|first|last"
    r"|[be]os|pad|stop|unk)_token$"
)
_SHAPE = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w.-]{0,200}[\dA-Z*]|\w{16})[\w*.-]{11,}[\w*]
      | AIza[\w-]{20,} | ya29\.[\w-]{20,} | A[KS]IA[A-Z0-9]{16}
      | (?:gsk_|hf_|xai-|csk-|nvapi-|gh[pousr]_|npm_|shpat_|dop_v1_|hvs\.)[A-Za-z0-9]{16}[\w-]*
      | (?:github_pat_|glpat-|pypi-AgE|whsec_|[sr]k_(?:live|test)_|xox[abeprs]-|xapp-)[\w-]{10,}
      | SG\.[\w-]{16,}\.[\w-]{16,} | eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*
    )
    | (?<=Bearer\ )(?=[\w.~+/-]{0,16}\d|[\w.~+/-]{16})[\w.~+/-]{7,}[\w=]=*
    | (?<=Basic\ )(?=[A-Za-z+/]{0,200}[\d=]|[A-Za-z]{0,200}[a-z][A-Z])[A-Za-z0-9+/]{10,}=*
    | \b(?:postgres(?:ql)?|mysql|mariadb|mssql|mongodb|rediss?|amqps?)(?:\+\w+)?://[^\s"'\\,;)<>]*[\w/]
    | (?<=--password\ )\S+ | (?<=[Pp]assword\ is\ )(?=\S{0,40}\d)\S*\w
    | (?<=hooks\.slack\.com/services/)[\w/]+
    | (?<=[?&](?:key|sig)=)(?=[^\s&"']{0,200}\d)[^\s&"'\\]{8,}
    | (?<=[Ss]ignature=)[\w%+/=-]{16,}""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:[\w+/=:,\s\\]|-(?!-))+)")
_LOGIN = re.compile(r"""(?<!https)(?<!http)://([^\s/:"'\\]*:([^\s/"]{1,200})@[^\s"'\\,;)<>]*[\w/])""")
_WEB_LOGIN = re.compile(r"""https?://[^\s/:"'\\]*:([^\s/"]{1,200})@""")
_LABEL = re.compile(r"""(?<![\w-])([\w-]{2,64})(?:\\*["'])?[ \t]?[:=\uff1a][ \t]*""")
_QUOTED = re.compile(r"""(\\*["'])(.{0,4096}?)(?<!\\)\1""")
_BARE = re.compile(r"""(?i:bearer |basic |token )?([^\s"'\\&,;()<>\[\]{}]{1,4096}+)(?![(\[])""")
_SCHEME = re.compile(r"(bearer|basic|token) +", re.I)
_COOKIE = re.compile(r"""(?:^|; ?)(?!(?i:path|domain|expires|max-age|samesite)=)[\w.-]+=([^\s;"']{8,})""")
_WORD_EDGE = re.compile(r"(?<!\w)|(?!\w)|(?<=\\n)", re.ASCII)
_CONTROL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
# Providers' opaque data, which may have any shape.
_OPAQUE = {"signature", "thought_signature", "thought_signatures", "encrypted_content"}
# Placeholders, and the words that records are made of.
_WORDS = {
    *get_args(Outcome),
    *get_args(Conduct),
    "none",
    "null",
    "true",
    "false",
    "string",
    "bearer",
    "basic",
}
_WORDS |= {"system", "user", "assistant", "tool", "function", "agent", "guard", "script", "error", "hidden"}
_WORDS |= {"block", "hide", "change", "native", "json"}
_named_by_user: set[str] = set()


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name[-80:]).lower()
    return bool(_NAME.search(words)) and not _NOT_A_CREDENTIAL.search(words)


def treat_as_secret(variable: str) -> None:
    """Has this environment variable's value hidden, whatever its name."""
    _named_by_user.add(variable)


def _holds_a_secret(variable: str) -> bool:
    return variable in _named_by_user or (is_secret_name(variable) and variable != "PWD")


def environment_secrets() -> frozenset[str]:
    """`OPENAI_API_KEY=lm-studio` and `SORT_KEY=order_number` hold words that a reply may well use."""
    found = set()
    for name in os.environ:
        is_secret = _holds_a_secret(name)
        if is_secret or name.endswith("_KEY"):
            value = os.environ.get(name, "").strip()
            if _looks_random(value) or len(value) >= (12 if is_secret else 20):
                found.add(value)
        if name.endswith(("_URL", "_URI", "_DSN")):
            found |= _in_text(os.environ.get(name, ""))
    return frozenset(found)


def _looks_random(value: str) -> bool:
    return len(value) >= 8 and " " not in value and bool(re.search(r"\d\D|\D\d|^sk-", value))


def _leaves(value: Any) -> Iterator[tuple[Any, bool]]:
    """Each text and number, in JSON that is held as text too, and whether its name makes it a secret."""
    waiting = [(value, "", "")]
    while waiting:
        value, name, outer = waiting.pop()
        if isinstance(value, dict):
            if is_secret_name(label := str(value.get("name") or value.get("key"))):  # as in a list of headers
                waiting.append((value.get("value"), label, name))
            waiting += [(item, key, name) for key, item in value.items() if key not in _OPAQUE]
        elif isinstance(value, list | tuple):
            waiting += [(item, name, outer) for item in value]
        elif isinstance(value, str):
            if (data := _as_json(value)) is not None:
                waiting.append((data, name, outer))
            elif is_secret_name(str(name)):
                yield value, True
            else:  # as in {"cookies": {"sid": ...}}
                yield value, is_secret_name(str(outer)) and (name == "value" or _looks_random(value))
        elif type(value) is int and is_secret_name(str(name)):
            yield str(value), True


def _as_json(text: str) -> Any:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def _named(value: str) -> set[str]:
    """The secrets in a value whose name says that it is one, such as a whole header."""
    value = value.strip()
    scheme = _SCHEME.match(value)
    return {value[scheme.end() :] if scheme else value, *_COOKIE.findall(value)}


@lru_cache(maxsize=1024)
def _in_text(text: str) -> frozenset[str]:
    found = {*_SHAPE.findall(text)}
    for body in _PRIVATE_KEY.findall(text):
        found |= {*re.findall(r"[A-Za-z0-9+/=]{8,}", body.replace("\\n", "\n"))}
    for address, password in _LOGIN.findall(text):  # of a database, whose address is private too
        found |= {address, password, unquote(password)}
    for password in _WEB_LOGIN.findall(text):
        found |= {password, unquote(password)}
    done = 0
    for label in _LABEL.finditer(text):
        if label.start() >= done and is_secret_name(label[1]):
            secrets, done = _after_label(text, label)
            found |= secrets
    return frozenset(found)


def _after_label(text: str, label: re.Match[str]) -> tuple[set[str], int]:
    """The secrets after a name such as `password=`, and where they end."""
    if quoted := _QUOTED.match(text, label.end()):
        return _named(quoted[2]), quoted.end()
    if "cookie" in label[1].lower():
        line = text[label.end() : label.end() + 4096].partition("\n")[0]
        return {*_COOKIE.findall(line)}, label.end() + len(line)
    if not (bare := _BARE.match(text, label.end())):
        return set(), label.end()
    value = bare[1].rstrip(".")
    # Prose such as "Invalid token: expired" names nothing. A line of a settings file does.
    is_setting = label[0].endswith("=") or text[label.start() - 1 : label.start()] in ("", "\n")
    return ({value}, bare.end()) if is_setting or not value.isalpha() else (set(), label.end())


def secrets_in(value: Any, held: frozenset[str] | None = None) -> set[str]:
    """The secrets in plain data: those of well-known shapes, those so named, and the environment's.

    `held` saves reading the environment, which is slow.
    """
    found, held = set[str](), environment_secrets() if held is None else held
    for text, is_named in _leaves(value):
        if is_named:
            found |= _named(text)
        if len(text) >= 8:
            found |= _in_text(text)
            found.update(key for key in held if key in text or quote(key, safe="", errors="replace") in text)
    return {secret for secret in found if _is_real(secret)}


def _is_real(secret: str) -> bool:
    if len(secret) < SHORTEST or HIDDEN in secret or secret.lower() in _WORDS or not secret.strip("*xX.-_ "):
        return False
    is_a_name = secret.replace("_", "").replace(".", "").isalpha() and is_secret_name(secret)
    return not is_a_name and not secret.startswith("${")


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
                walk(key, "") if _looks_random(str(key)) else key: walk(item[key], str(key)) for key in item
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
    keys = [key for name, key in os.environ.items() if _holds_a_secret(name) and len(key.strip()) >= 6]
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
    return "\n".join(text for message in messages for text, _ in _leaves(message.get("content")))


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
            is_unneeded = _SHAPE.fullmatch(secret) and not reply["message"].get("tool_calls")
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
