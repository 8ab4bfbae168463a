"""Turns litellm's response into a `Reply`, looking at the server's own body for what litellm changes."""

import json
from contextlib import suppress
from typing import Any

from toolmaze.llm.failures import Failure, failure_in_body
from toolmaze.llm.models import Provider
from toolmaze.llm.types import Metered, Reply
from toolmaze.llm.usage import metered, tokens_of, usage_in
from toolmaze.records import Json
from toolmaze.secrets import scrubbed

# What providers need to see again in later requests. None of it is ever graded.
PASSED_BACK = ("reasoning_content", "thinking_blocks", "reasoning_items")
_PASSED_BACK_WITHIN = ("thought_signatures", "phase", "openai_responses_replay")
_PROVIDER_FAILED = {
    "error",
    "failed",
    "cancelled",
    "network_error",
    "abort",
    "malformed_response",
    "insufficient_system_resource",
}
_CALL_FAILED = {
    "malformed_function_call",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "malformed_tool_use",
    "malformed_model_output",
}
_REFUSED = {
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "sensitive",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
}
_CONTEXT_FULL = {"model_context_window_exceeded", "model_length"}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens"}
_UNEXPECTED_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
LONGEST_NAME = 120


def copied(value: Any) -> Any:
    """A copy as plain data. Half a surrogate pair cannot be sent or saved, and becomes '?'."""
    return json.loads(json.dumps(value, ensure_ascii=False, default=dict).encode(errors="replace"))


def as_data(body: Any) -> Json:
    with suppress(ValueError, RecursionError):
        data = json.loads(body) if isinstance(body, str | bytes) else body
        if isinstance(data, dict):
            return data
    return {}


def used_by(body: Json, route: Provider, response: Any = None) -> Metered | None:
    """What a try that failed says that it used."""
    if not (usage := usage_in(body, response)):
        return None
    return metered(usage, tokens_of(usage), route, response)


def read_reply(response: Any, body: Json, route: Provider, max_tokens: int) -> Reply | None:
    """`response` is None where litellm rejected the body. The result is None if it holds no answer.

    Raises `Failure` for a reply that the provider broke off.
    """
    choice = response.choices[0] if response and response.choices else None
    extras = getattr(choice, "provider_specific_fields", None) or {}
    reasons = _reasons_in(body) or [str(extras.get("native_finish_reason") or "").lower()]
    reasons = [*reasons, str(getattr(choice, "finish_reason", ""))]
    call_failed = _among(reasons, _CALL_FAILED)
    if not call_failed:
        if blocked := _prompt_block_in(body):
            used = used_by(body, route, response)
            raise Failure("flagged", f"The provider blocked the prompt: {blocked}", used=used)
        if error := _error_in(body) or extras.get("error") or _among(reasons, _PROVIDER_FAILED):
            used = used_by(body, route, response)
            failure = failure_in_body(error, used)
            failure.used = failure.used or (Metered() if _first_choice(body) else None)
            raise failure
    refusal = _refusal_in(body) or getattr(getattr(choice, "message", None), "refusal", None)
    refused = _among(reasons, _REFUSED) or ("refusal" if refusal else None)
    message = _message(choice.message, _calls_in(body)) if choice else _salvaged(body)
    if message is None and not (call_failed or refused):
        return None
    message = message or {"role": "assistant", "content": None}
    message["content"] = message["content"] or copied(refusal) or None
    usage = usage_in(body, response) or {}
    tokens = tokens_of(usage, was_cut_off=bool(_among(reasons, _CUT_OFF)))
    ending: Json = {}
    if refused:
        ending = {"finish": "refusal", "detail": f"The model or its provider refused: {refused}."}
    elif _among(reasons, _CONTEXT_FULL):
        ending = {"finish": "context_overflow", "detail": "The context filled up during the reply."}
    # Some servers say `stop` at the cap. A count well past it shows that the cap does not cover reasoning.
    elif _among(reasons, _CUT_OFF) or max_tokens <= (tokens.capped or 0) <= max_tokens + 1:
        ending = {
            "finish": "truncated",
            "detail": f"The reply was cut off; the cap is {max_tokens:,} tokens.",
        }
    elif call_failed:
        ending = {"finish": "unparsed_call", "detail": f"The server could not read the call: {call_failed}."}
    return Reply(
        message=message,
        snapshot=_name(body.get("model") or body.get("modelVersion")),
        host=_name(body.get("provider")),
        **ending,
        **dict(metered(usage, tokens, route, response)),
    )


def _among(reasons: list[str], known: set[str]) -> str | None:
    return next((reason for reason in reasons if reason in known), None)


def _name(given: Any) -> str | None:
    if not isinstance(given, str):
        return None
    return given[:LONGEST_NAME] if given.isprintable() else " ".join(scrubbed(given).split())[:LONGEST_NAME]


def _first_choice(body: Json) -> Json:
    with suppress(*_UNEXPECTED_SHAPE):
        return dict((body.get("choices") or body["candidates"])[0])
    return {}


def _reasons_in(body: Json) -> list[str]:
    """Why the reply ended, in the provider's words. litellm renames some reasons and drops others."""
    first = _first_choice(body) or body
    names = ("native_finish_reason", "finish_reason", "finishReason", "stopReason", "status")
    reasons = [first.get(name) for name in names]
    if first is body:  # in a choice, vLLM's `stop_reason` is the stop string that was met
        reasons += [body.get("stop_reason"), as_data(body.get("incomplete_details")).get("reason")]
    return [reason.lower() for reason in reasons if isinstance(reason, str)]


def _error_in(body: Json) -> Any:
    return body.get("error") or _first_choice(body).get("error")


def _prompt_block_in(body: Json) -> Any:
    return as_data(body.get("promptFeedback")).get("blockReason")


def _refusal_in(body: Json) -> str | None:
    """OpenAI puts a refusal's text in a field of its own, on either route."""
    with suppress(*_UNEXPECTED_SHAPE):
        if "choices" in body:
            parts = [body["choices"][0]["message"]]
        else:
            parts = [part for item in body["output"] for part in item.get("content") or ()]
        return "".join(part.get("refusal") or "" for part in parts).strip() or None
    return None


def _calls_in(body: Json) -> list[Json]:
    """The calls of an OpenAI-format body, before litellm makes up ids and rewrites arguments."""
    with suppress(*_UNEXPECTED_SHAPE):
        return [
            {key: value for key, value in call.items() if key != "index" and value is not None}
            | {"function": dict(call.get("function") or {})}
            for call in body["choices"][0]["message"]["tool_calls"]
        ]
    return []


def _salvaged(body: Json) -> Json | None:
    """The message of a body that litellm rejects although the model did answer."""
    with suppress(*_UNEXPECTED_SHAPE):
        if body.get("object") == "response":
            thought_only = all(item["type"] == "reasoning" for item in body["output"])
            is_over = body["status"] in ("completed", "incomplete")
            return {"role": "assistant", "content": None} if thought_only and is_over else None
        sent = body["choices"][0]["message"]
        content = sent.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        if content is None or isinstance(content, str):
            kept = {
                "tool_calls": _calls_in(body),  # their arguments may be a list or a number
                "reasoning_content": sent.get("reasoning_content") or sent.get("reasoning"),
                "reasoning_details": sent.get("reasoning_details"),
            }
            message = {"role": "assistant", "content": content or None}
            return dict(copied(message | {key: value for key, value in kept.items() if value}))
    return None


def _message(parsed: Any, calls_as_sent: list[Json]) -> Json:
    extras = getattr(parsed, "provider_specific_fields", None) or {}
    message = {"role": "assistant", "content": parsed.content or None}
    calls = calls_as_sent or [
        call.model_dump(exclude={"index"}, exclude_none=True) for call in parsed.tool_calls or ()
    ]
    if calls:
        message["tool_calls"] = calls
    message |= {key: value for key in PASSED_BACK if (value := getattr(parsed, key, None)) is not None}
    if within := {key: extras[key] for key in _PASSED_BACK_WITHIN if extras.get(key)}:
        message["provider_specific_fields"] = within
    if extras.get("reasoning_details"):
        message["reasoning_details"] = extras["reasoning_details"]
    copy: Json = copied(message)
    return copy
