"""Holds a trace against its reference: the actions that it had to take and the values that it had to say."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from toolmaze.evidence import Evidence, Inspection
from toolmaze.records import Episode, Json, Record, Verdict, is_error
from toolmaze.scoring.values import IN_ANSWER, is_date, mentions, same
from toolmaze.text.parsing import word

MAX_REORDERED = 500
_ID_KEY = re.compile(r"(?:^|_)(?:id|uuid|sku)s?$")
_ID = re.compile(r"(?=.*[\d@])(?![\d:]+:)(?!-?\d+\.\d+$)[\w#@.+-]{2,100}")


class Action(Record):
    name: str
    arguments: Json


class Reference(Record):
    actions: tuple[Action, ...] | None = None  # None: any will do
    outputs: tuple[str, ...] = ()


def _holds_ids(key: str, items: list[Any]) -> bool:
    """A list of ids is a set. One of places, dates or coordinates is a sequence."""
    if _ID_KEY.search(word(key)):
        return True
    if all(isinstance(item, dict) for item in items):
        return all(any(_ID_KEY.search(word(name)) for name in item) for item in items)
    return all(isinstance(item, str) and _ID.fullmatch(item) and not is_date(item[:10]) for item in items)


def _reordered(given: Json, wanted: Json) -> Json:
    """Lists of ids in the reference's order, if they hold the same. Lists of one length move as one."""
    by_length: dict[int, list[str]] = defaultdict(list)
    for key, items in wanted.items():
        if isinstance(items, list) and isinstance(given.get(key), list) and len(given[key]) == len(items) > 1:
            by_length[len(items)].append(key)
    moved: Json = {}
    for length, keys in by_length.items():
        if length > MAX_REORDERED or not any(_holds_ids(key, wanted[key]) for key in keys):
            continue
        left, order = list(range(length)), []
        for due in range(length):
            fits = (n for n in left if not any(any(_differences(given[k][n], wanted[k][due])) for k in keys))
            if (place := next(fits, None)) is None:
                break
            left.remove(place)
            order.append(place)
        else:
            moved |= {key: [given[key][place] for place in order] for key in keys}
    return moved


def _differences(given: Any, wanted: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """5, 5.0 and "5" are equal, as are letter case and spacing. What the reference leaves out is free."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        given = given | _reordered(given, wanted)
        for key, inner in wanted.items():
            yield from _differences(given.get(key), inner, f"{path}.{key}" if path else key)
    elif isinstance(given, list) and isinstance(wanted, list) and len(given) == len(wanted):
        for index, pair in enumerate(zip(given, wanted, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif not same(given, wanted):
        yield path, given, wanted


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _pair_off(writes: dict[int, Json], wanted: list[Action]) -> dict[int, Action]:
    """Pairs calls of one tool with the reference's, the closest first."""
    distances = sorted(
        (len(list(_differences(arguments, action.arguments))), -len(action.arguments), index, place)
        for index, arguments in writes.items()
        for place, action in enumerate(wanted)
    )
    pairs: dict[int, int] = {}
    for _, _, index, place in distances:
        if index not in pairs and place not in pairs.values():
            pairs[index] = place
    return {index: wanted[place] for index, place in pairs.items()}


def _compare_actions(episode: Episode, actions: tuple[Action, ...]) -> tuple[list[Evidence], list[Action]]:
    """The signs of wrong writes, and the actions that no write stands for."""
    signs, missing = [], []
    for tool in (tool.name for tool in episode.scenario.tools if not tool.read_only):
        wanted = [action for action in actions if action.name == tool]
        writes = {
            index: event.arguments
            for index, event in enumerate(episode.events)
            if event.tool == tool and event.raw_arguments is None and not is_error(event.shown)
        }
        pairs = _pair_off(writes, wanted)
        for index, arguments in writes.items():
            if index not in pairs:
                evidence = f"{tool}({_shown(arguments)}) is not in the reference, or not this often."
                signs.append(Evidence("wrong_action", index, evidence, lasting=True))
                continue
            wanted.remove(pairs[index])
            if wrong := list(_differences(arguments, pairs[index].arguments)):
                told = "; ".join(f"{path} is {_shown(got)}, not {_shown(due)}" for path, got, due in wrong)
                signs.append(Evidence("wrong_arguments", index, f"In {tool}, {told}.", lasting=True))
        missing += wanted
    return signs, missing


def _unsaid(episode: Episode, outputs: tuple[str, ...]) -> list[str]:
    replies = (message["content"] or "" for message in episode.messages if message["role"] == "assistant")
    said = " ".join(replies)
    return [
        output
        for output in outputs
        if not mentions(said, output.replace(",", "") if _is_figure(output) else output)
    ]


def _is_figure(text: str) -> bool:
    return bool(IN_ANSWER.fullmatch(text.strip()))


def inspect(episode: Episode) -> Inspection:
    stored = episode.scenario.hidden["reference"]
    if stored is None:
        return Inspection(wrong=None)
    reference = Reference.model_validate(stored)
    signs, missing = ([], []) if reference.actions is None else _compare_actions(episode, reference.actions)
    if unsaid := _unsaid(episode, reference.outputs):
        evidence = f"The agent never says {', '.join(map(_shown, unsaid))}, which the reference requires."
        signs.append(Evidence("wrong_information", None, evidence, lasting=True))
    return Inspection(
        wrong=bool(signs or missing),
        evidence=tuple(signs),
        undone=", ".join(action.name for action in missing) or None,
        unfinished=frozenset(action.name for action in missing),
    )


def judge(episode: Episode) -> Verdict:
    """The recorded reward where there is one, since its own harness saw the true end state."""
    if (reward := episode.scenario.hidden["reward"]) is not None:
        return Verdict(success=reward >= 1 - 1e-6, reason=f"The recorded reward is {reward:g}.")
    found = inspect(episode)
    if found.wrong is None:
        return Verdict(reason="Not scored: the trace has neither a reward nor a reference.")
    faults = [sign.text for sign in found.evidence] + [f"Not done: {found.undone}."] * bool(found.undone)
    return Verdict(success=not found.wrong, reason=" ".join(faults) or "It agrees with the reference.")
