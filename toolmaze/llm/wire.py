"""One try at one request through litellm."""

import json
import re
from urllib.parse import urlsplit

from toolmaze.llm import json_format
from toolmaze.llm.credentials import expanded
from toolmaze.llm.failures import Failure, causes_of, failure_of, http_response, text_of
from toolmaze.llm.litellm_adapter import Recording, litellm
from toolmaze.llm.models import address_of, key_for, route_of
from toolmaze.llm.reading import as_data, copied, read_reply, used_by
from toolmaze.llm.types import Metered, Reply, Request
from toolmaze.records import Json, ModelSettings
from toolmaze.secrets import HIDDEN, environment_secrets, hidden

_MISMATCHES = (TypeError, AttributeError, LookupError, ImportError, AssertionError, NotImplementedError)


class Wire:
    """Sends requests to one address."""

    def __init__(self, model: ModelSettings, timeout: float) -> None:
        self._route = route = route_of(model.name, model.api_base)
        api_base = address_of(model)
        self._host = urlsplit(api_base or "").hostname
        self._fixed: Json = {
            "model": route.name,
            "api_base": api_base,
            "timeout": timeout,
            "max_retries": 0,  # the only way to turn off the OpenAI client's own retries
        }
        if key := key_for(model):
            self._fixed["api_key"] = key
        # Providers other than Anthropic cache without being asked.
        if "claude" in route.model and route.provider == "openrouter":
            self._fixed["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        elif "claude" in route.model and route.facts.get("supports_prompt_caching"):
            self._fixed["enable_prompt_caching"] = True
        self._plain = False  # litellm is left wholly to itself
        self._proven = False

    def _parameters(self, request: Request) -> Json:
        model, route = request.model, self._route
        parameters = {
            **copied(self._fixed),
            **expanded(model.options),
            request.fit.cap_name: request.max_tokens,
        }
        if model.temperature is not None:
            parameters["temperature"] = model.temperature
        messages = request.messages
        if _in_json(request):
            messages = json_format.messages_for(request)
            parameters["response_format"] = json_format.response_format(request.tools)
        elif request.tools and route.may_use_responses:
            # That route takes a tool without `strict` as strict, and so requires every optional argument.
            lax = [tool | {"function": {"strict": False, **tool["function"]}} for tool in request.tools]
            parameters["tools"] = copied(lax)
        elif request.tools and route.provider == "openai" and not route.facts:
            # litellm has nothing to translate for an unknown server, yet would walk every schema.
            # So would the OpenAI client, in a list.
            parameters["extra_body"] = {**parameters.get("extra_body", {}), "tools": tuple(request.tools)}
        elif request.tools:
            parameters["tools"] = copied(request.tools)
        if renamed := dict(request.fit.renamed):
            messages = [
                {name: value for key, value in message.items() if (name := renamed.get(key, key))}
                for message in messages
            ]
        return parameters | {"messages": copied(messages)}  # litellm edits what it is given

    async def send(self, request: Request) -> Reply:
        """Raises `Failure` for anything that is not an answer."""
        try:
            reply = await self._exchange(request)
        except Failure as failure:
            raise self._without_address(failure) from None
        reply = self._without_keys(reply, request)
        return json_format.parsed(reply, request) if _in_json(request) else reply

    async def _exchange(self, request: Request) -> Reply:
        parameters, recording = self._parameters(request), Recording(self._route.model, self._plain)
        response, error = None, None
        try:
            response = await litellm().acompletion(**parameters, **recording.parameters)
        except Exception as raised:  # not only openai.APIError: an odd body can raise anything
            error = raised
        rejection = error and http_response(error)
        body = as_data(recording.body if rejection is None else text_of(rejection))
        if rejection is None:
            suspect = self._watch_internals(recording, error)
            if reply := read_reply(response, body, self._route, request.max_tokens):
                return reply
            if suspect and error and not body:
                raise Failure("internals", str(error), used=Metered() if recording.sent else None)
        used = used_by(body, self._route, response)
        if error is None:
            raise Failure("transient", "The server's reply holds no choices", used=used or Metered())
        raise failure_of(error, used)

    def _watch_internals(self, recording: Recording, error: Exception | None) -> bool:
        """Whether litellm seems to differ from what `Recording` expects. If so, later tries are plain."""
        if recording.is_plain or self._proven:
            return False
        if error is None:
            self._proven = suits = recording.body is not None
        else:
            suits = not any(isinstance(cause, _MISMATCHES) for cause in causes_of(error))
        self._plain = self._plain or not suits
        return not suits

    def _without_keys(self, reply: Reply, request: Request) -> Reply:
        """A gateway may echo its headers. What the model was shown is its own to repeat."""
        said = json.dumps([reply.message, reply.snapshot, reply.host], ensure_ascii=False)
        if not (keys := [key for key in environment_secrets() if key in said]):
            return reply
        shown = json.dumps([request.messages, request.tools], ensure_ascii=False)
        return Reply(**hidden(dict(reply), [key for key in keys if key not in shown], lambda _: HIDDEN))

    def _without_address(self, failure: Failure) -> Failure:
        """An error's text is published with its episode, and the address is not."""
        if not self._host:
            return failure
        address = rf"(https?://)?(?<![\w.-]){re.escape(self._host)}(?![\w-])(?(1)[^\s'\")]*|(:\d+|', \d+)?)"
        if not re.search(r"[.:]|localhost", self._host):  # a bare name such as `vllm` may be a word too
            address = rf"(https?://)?\b{re.escape(self._host)}(?(1)[^\s'\")]*|:\d+)"
        text = re.sub(address, "[the server]", str(failure))
        return Failure(failure.kind, text, failure.retry_after, failure.used)


def _in_json(request: Request) -> bool:
    return bool(request.tools) and request.model.tool_format == "json"
