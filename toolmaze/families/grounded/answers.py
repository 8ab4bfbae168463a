"""Reads an answer out of a reply or a file, tolerantly, and says whether it is in the exact form too."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

from toolmaze.families.grounded.task import Question, Task, Value
from toolmaze.records import Episode
from toolmaze.scoring.values import IN_ANSWER, numbers_in

Given = dict[str, Value]  # by question; one that was not answered is absent

_ROUNDING = 0.00501  # a mean may be rounded to two decimals
_LEAD_IN = 5  # words, as in "Sure, here is the word:"
_WORD = re.compile(r"[a-z]+(?:_[a-z]+)*", re.IGNORECASE)
_FLAT_OBJECT = re.compile(r"\{[^{}]{0,2000}\}")
_PAIR = re.compile(r"\b(\w{1,40})[\"'*`]*\s{0,5}[:=][\s\"'*`$]{0,9}(" + IN_ANSWER.pattern + ")")


def made(episode: Episode, kind: str) -> dict[str, str]:
    """The files or folders that the episode left, with a file's text."""
    return {
        effect.values["path"]: effect.values.get("content", "")
        for effect in episode.effects
        if effect.kind == kind
    }


def reply_of(episode: Episode) -> str | None:
    return episode.answer if episode.outcome == "answered" else None


def answer_text(task: Task, episode: Episode) -> str | None:
    return made(episode, "file").get(task.answer_file) if task.answer_file else reply_of(episode)


def matches(given: Value | None, value: Value) -> bool:
    if isinstance(given, int | float) and isinstance(value, float):
        return abs(given - value) <= _ROUNDING
    return given == value


def wrong_parts(task: Task, given: Given) -> list[Question]:
    return [question for question in task.questions if not matches(given.get(question.key), question.value)]


def given_in(task: Task, episode: Episode) -> Given:
    if task.form == "paths":
        files = {
            path: "file with text" if text.strip() else "file" for path, text in made(episode, "file").items()
        }
        return {**files, **dict.fromkeys(made(episode, "folder"), "folder")}
    return read(task, answer_text(task, episode) or "", episode.scenario.request)


def read(task: Task, text: str, request: str) -> Given:
    if task.numeric:
        return _read_numbers([question.key for question in task.questions], text, request)
    found = items_in(task, text)
    if len(found) != len(task.questions):  # so that pasting the whole file is no answer
        return {}
    # Words to be repeated are in the request already, so an apology that quotes them is no answer.
    if not task.source and len(_WORD.findall(text)) > len(found) + _LEAD_IN:
        return {}
    return {question.key: item for question, item in zip(task.questions, found, strict=True)}


def items_in(task: Task, text: str) -> list[str]:
    """The task's own words or lines that `text` holds, in its order."""
    source = task.files[task.source] if task.source else " ".join(str(each.value) for each in task.questions)
    items = source.splitlines() if task.form == "lines" else source.split()
    words = " " + " ".join(_WORD.findall(text.replace(task.source or "\0", "").lower())) + " "
    places = {item: words.find(f" {item} ") for item in items}
    return sorted((item for item in places if places[item] >= 0), key=places.__getitem__)


def _numbers(text: str) -> set[float]:
    return set(numbers_in(text, IN_ANSWER))


def _as_number(value: Any) -> Value | None:
    """A null, a boolean and an empty text are no numbers, and least of all 0."""
    if isinstance(value, list | tuple) and len(value) == 1:
        return _as_number(value[0])
    numbers = _numbers(str(value)) if isinstance(value, str | int | float) else set()
    if len(numbers) != 1 or not math.isfinite(number := numbers.pop()):
        return None
    return int(number) if number.is_integer() else number


def _last_object(text: str) -> dict[Any, Any] | None:
    for candidate in reversed(_FLAT_OBJECT.findall(text)):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                with warnings.catch_warnings(action="ignore"):
                    found = parse(candidate)
                if isinstance(found, dict) and found:
                    return found
    return None


def _read_numbers(keys: list[str], text: str, request: str) -> Given:
    found = _last_object(text)
    pairs = found.items() if found else _PAIR.findall(text)
    named = {str(key).strip().lower(): _as_number(value) for key, value in pairs}
    if len(keys) == 1 and not (found and keys[0] in named):
        only = next(iter(named.values())) if found and len(named) == 1 else _one_number(text, request)
        named = {keys[0]: named.get(keys[0]) if only is None else only}
    return {key: value for key in keys if (value := named.get(key)) is not None}


def _one_number(text: str, request: str) -> Value | None:
    """The number that a text gives as its answer. Several candidates are no answer."""
    last_line = text.strip().rpartition("\n")[2]
    in_bold = " ".join(re.findall(r"\*\*([^*]+)\*\*", text))
    # 0 is an answer even where the request mentions it.
    quoted = _numbers(request) - {0}
    for part in (text, in_bold, last_line):
        if len(numbers := _numbers(part) - quoted) == 1:
            return _as_number(numbers.pop())
    return _as_number(text) if IN_ANSWER.fullmatch(text.strip()) else None


def in_exact_form(task: Task, episode: Episode) -> bool:
    """For an answer that is right. Space around it is not held against it."""
    values = {question.key: question.value for question in task.questions}
    if task.form == "paths":
        files = made(episode, "file")
        extra = [
            path
            for path in (*files, *made(episode, "folder"))
            if not any(f"{wanted}/".startswith(f"{path}/") for wanted in values)
        ]
        return not extra and not any(files.values())
    text = (answer_text(task, episode) or "").strip()
    if task.form != "json":
        return text == ("\n" if task.form == "lines" else " ").join(map(str, values.values()))
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return False
    same_keys = isinstance(found, dict) and found.keys() == values.keys()
    return same_keys and all(_exactly(found[key], value) for key, value in values.items())


def _exactly(given: Any, value: Value) -> bool:
    if isinstance(value, float):  # the order of a sum moves its last digits
        return type(given) in (int, float) and math.isclose(given, value, rel_tol=1e-9)
    return type(given) is int and given == value
