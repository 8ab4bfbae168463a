"""Reads what earlier formats of the run folder stored. No line is ever rewritten, and no id changes.

Format 1 recorded no versions of code, left some knobs out of a suite's name, and did not say which calls ran.
Format 2 knew users' code by a digest, and held neither its scenarios nor an address from the environment.
"""

import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

from toolmaze.records import FAULT_OF_MODE, Episode, Json, ModelSettings, Scenario
from toolmaze.store.log import Log

_REFUSALS = ("invalid_arguments", "unknown_tool")


def upgraded_manifest(fields: Json) -> Json:
    if fields["format"] < 3:
        fields.pop("inherited", None)  # the versions of guards that format 2 assumed for format 1
        conditions = fields.get("conditions", {})
        models = (one.get(role) for one in conditions.values() for role in ("model", "critic"))
        unplaced = [model["name"] for model in models if model and not model.get("api_base")]
        fields["inherited_addresses"] = dict.fromkeys(unplaced)
    return fields


def upgraded_episode(fields: Json) -> Episode:
    """The episode that any format stored as `fields`."""
    mode = fields["trial"]["scenario"]["mode"]
    return Episode.model_validate(fields | {"events": [_event(one, mode) for one in fields["events"]]})


def _event(event: Json, mode: str) -> Json:
    if "ran" in event:
        return event
    fault, result = event.get("fault"), event.get("result")
    if fault:
        fault = FAULT_OF_MODE.get(mode, {}) | fault
    error: Any = result.get("error") if result else None
    refused = isinstance(error, dict) and error.get("code") in _REFUSALS
    blocked = fault and fault.get("action") == "block"
    return event | {"fault": fault, "ran": result is not None and not refused and not blocked}


def upgraded_reply(fields: Json) -> Json:
    """Format 1 stored a model's refusal as an answer."""
    was_ended = (fields.get("detail") or "").startswith("The provider ended the reply")
    return fields | {"finish": "refusal"} if was_ended and fields.get("finish", "stop") == "stop" else fields


def misfiled_overflows(episodes: Log, cap_took_the_room: Callable[[str, int], bool]) -> list[str]:
    """The trials to play again, since format 1 blamed the model for any request refused as too long."""
    misfiled = {}
    for entry in episodes:
        misfiled[entry.key] = False
        if entry.tag == "context_overflow" and b'"HTTP ' in entry.data:
            episode = upgraded_episode(json.loads(entry.data))
            model, refusal = episode.trial.model, episode.detail or ""
            if model and refusal.startswith("HTTP "):
                has_spoken = any(message["role"] == "assistant" for message in episode.messages)
                misfiled[entry.key] = not has_spoken or cap_took_the_room(refusal, model.max_tokens)
    return [trial_id for trial_id in misfiled if misfiled[trial_id]]


def owns_unnamed_payments(server: tuple[str, str | None], models: Iterable[ModelSettings]) -> bool:
    """Format 1 named no account. Its payments are this server's if no other has the model's name."""
    name, address = server
    return all(model.api_base == address for model in models if model.name == name)


def under_stored_name(
    scenario: Scenario, stored_ids: Collection[str], selections: Iterable[Json]
) -> Scenario:
    """The scenario without the knobs in its suite's name, if format 1 stored it so.

    Under its new name, its trials would be paid for again.
    """
    name, *knobs = scenario.suite.split("+")
    unmarked = scenario.model_copy(update={"suite": name})
    if unmarked.id not in stored_ids:
        return scenario
    # A scenario without a fault is the same under any duration, so the folder must show the knob.
    turned = {knob.partition("=")[0] for knob in knobs}
    if scenario.faults or any(not asked or turned <= asked.keys() for asked in selections):
        return unmarked
    return scenario
