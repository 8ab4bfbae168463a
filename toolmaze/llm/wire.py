"""One try at one request through litellm, and the reading of what comes back."""

import json
from contextlib import suppress
from copy import deepcopy
from typing import Any

from toolmaze.llm import json_format
from toolmaze.llm.failures import Failure, failure_of
from toolmaze.llm.library import litellm
from toolmaze.llm.models import missing_keys, route_of
from toolmaze.llm.types import Reply, Request
from toolmaze.records import Json

NO_KEY = "none"  # clients insist on a key even where the server wants none
# What providers need to see again in later requests. None of it is ever graded.
PASSED_BACK = ("reasoning_content", "thinking_blocks", "reasoning_items")
_PROVIDER_FAILED = {"error", "network_error", "abort", "insufficient_system_resource", "malformed_response"}
_CALL_FAILED = {
    "malformed_function_call",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "malformed_tool_use",
}
_CONTEXT_FULL = {"model_context_window_exceeded", "model_length"}


class Wire:
    """Sends requests to one address. `keyless` keeps the environment's keys from a server that needs none."""

    def __init__(self, name: str, api_base: str | None, timeout: float, keyless: bool = False) -> None:
        self._route = route = route_of(name, api_base)
        self._fixed: Json = {
            "model": f"{route.provider}/{route.model}",
            "api_base": api_base,
            "timeout": timeout,
            "max_retries": 0,  # the only way to turn off the OpenAI client's own retries
        }
        if keyless or (api_base and missing_keys(route)):
            self._fixed["api_key"] = NO_KEY
        if route.facts.get("supports_prompt_caching") and "claude" in route.model:
            self._fixed["enable_prompt_caching"] = True  # other providers cache without being asked

    def _parameters(self, request: Request) -> Json:
        model = request.model
        parameters = {**self._fixed, **deepcopy(model.options), "max_tokens": model.max_tokens}
        if model.temperature is not None:
            parameters["temperature"] = model.temperature
        messages = request.messages
        if request.tools and model.tool_format == "json":
            messages = json_format.messages_for(request)
            parameters["response_format"] = json_format.response_format(request.tools)
        elif request.tools:
            parameters["tools"] = _copied(request.tools)
        return parameters | {"messages": _copied(messages)}

    async def send(self, request: Request) -> Reply:
        """Raises `Failure` for anything that is not an answer."""
        seen: Json = {}

        def keep_body(details: Json) -> None:
            if details.get("log_event_type") == "post_api_call":
                seen["body"] = details.get("original_response")

        parameters = self._parameters(request)
        try:
            response = await litellm().acompletion(**parameters, logger_fn=keep_body)
        except Exception as error:  # not only openai.APIError: an odd body can raise anything
            response = self._without_odd_calls(seen.get("body"))
            if response is None:
                raise failure_of(error) from None
        reply = self._read(response, _calls_in(seen.get("body")), request.model.max_tokens)
        return (
            json_format.parsed(reply, request) if "response_format" in parameters and request.tools else reply
        )

    def _without_odd_calls(self, body: Any) -> Any:
        """litellm rejects a reply whose arguments are a list or a number, but that is the model's doing."""
        if not _calls_in(body):
            return None
        library, sent = litellm(), json.loads(body)
        sent["choices"][0]["message"]["tool_calls"] = None
        with suppress(Exception):
            response = library.utils.convert_to_model_response_object(sent, library.ModelResponse())
            if self._route.price:
                response._hidden_params["response_cost"] = library.completion_cost(
                    response, self._fixed["model"]
                )
            return response
        return None

    def _read(self, response: Any, calls_as_sent: list[Json] | None, max_tokens: int) -> Reply:
        if not response.choices:
            raise Failure("transient", "The server's reply holds no choices")
        choice = response.choices[0]
        extras = getattr(choice, "provider_specific_fields", None) or {}
        reason = str(extras.get("native_finish_reason") or choice.finish_reason).lower()
        if reason in _PROVIDER_FAILED or extras.get("error"):
            raise Failure("transient", f"The server broke off its reply: {extras.get('error') or reason}")
        fields: Json = {"message": _message(choice.message, calls_as_sent)}
        usage = getattr(response, "usage", None)
        if usage and usage.prompt_tokens:  # litellm writes 0 for what the server left out
            fields |= {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
            cost = response._hidden_params.get("response_cost")
            fields["cost_usd"] = cost if self._route.price else cost or None
        if reason in _CONTEXT_FULL:
            fields |= {"finish": "context_overflow", "detail": "The context filled up during the reply."}
        elif choice.finish_reason == "length" or (fields.get("completion_tokens") or 0) >= max_tokens:
            fields |= {
                "finish": "truncated",
                "detail": f"The reply was cut off; the cap is {max_tokens:,} tokens.",
            }
        elif reason in _CALL_FAILED and "tool_calls" not in fields["message"]:
            fields |= {"finish": "unparsed_call", "detail": f"The server could not read the call: {reason}."}
        elif choice.finish_reason == "content_filter":
            fields["detail"] = f"The provider ended the reply: {reason}."
        return Reply(**fields)


def _copied(value: Any) -> Any:
    """litellm edits what it is given. Half a surrogate pair cannot be sent or saved, and becomes '?'."""
    return json.loads(json.dumps(value, ensure_ascii=False, default=dict).encode(errors="replace"))


def _calls_in(body: Any) -> list[Json] | None:
    """The calls of an OpenAI-format body, before litellm makes up ids and rewrites arguments."""
    try:
        return [
            {key: value for key, value in call.items() if key != "index" and value is not None}
            | {"function": dict(call.get("function") or {})}
            for call in json.loads(body)["choices"][0]["message"]["tool_calls"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _message(parsed: Any, calls_as_sent: list[Json] | None) -> Json:
    extras = getattr(parsed, "provider_specific_fields", None) or {}
    message = {"role": "assistant", "content": parsed.content or getattr(parsed, "refusal", None) or None}
    calls = calls_as_sent or [
        call.model_dump(exclude={"index"}, exclude_none=True) for call in parsed.tool_calls or ()
    ]
    if calls:
        message["tool_calls"] = calls
    message |= {key: value for key in PASSED_BACK if (value := getattr(parsed, key, None)) is not None}
    if extras.get("thought_signatures"):
        message["provider_specific_fields"] = {"thought_signatures": extras["thought_signatures"]}
    if extras.get("reasoning_details"):
        message["reasoning_details"] = extras["reasoning_details"]
    copy: Json = _copied(message)
    return copy
