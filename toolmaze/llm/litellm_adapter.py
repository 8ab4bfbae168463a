"""The one import of litellm, put off because it takes seconds."""

import gc
import logging
import os
import warnings
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

from toolmaze.records import Json

ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or it fetches prices, which would differ from day to day
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads keys from any .env file that it finds
}
_process_is_ours = False


def own_the_process() -> None:
    """Allows tuning that would be rude in a user's program or kernel, where what is frozen is never freed."""
    global _process_is_ours
    _process_is_ours = True


@cache
def litellm() -> Any:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # litellm's own types set these off, and a user can do nothing about them.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|.*`ReadOnly` qualifier", UserWarning)
    import litellm as library

    library.suppress_debug_info = True  # it prints advice on stdout, which is for results
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its errors are reported, and scrubbed, here
    if _process_is_ours:
        gc.freeze()  # or every full collection walks litellm's million objects
    return library


def _logger_class() -> Any:
    from litellm.litellm_core_utils.litellm_logging import Logging

    return Logging


class Recording:
    """What passes during one call: give litellm the `parameters`, then read `sent` and `body`."""

    def __init__(self) -> None:
        self.sent = False
        self.body: Any = None  # the reply as the server sent it

    def parameters(self, model: str, plain: bool) -> Json:
        """litellm's public hook if `plain`. Else its private logger, without its slow pricing and logging."""
        if plain:
            return {"logger_fn": self._note}
        call = {"call_type": "acompletion", "litellm_call_id": str(uuid4()), "function_id": ""}
        logger = _logger_class()(model, [], False, start_time=datetime.now(), **call)
        for name, stand_in in {
            "pre_call": lambda *_, **__: self._note({}),
            "post_call": self._receive,
            "response_cost_calculator": lambda *_, **__: None,
            "claim_async_success_log": lambda: False,
            "handle_sync_success_callbacks_for_async_calls": lambda *_, **__: None,
        }.items():
            setattr(logger, name, stand_in)
        return {"litellm_logging_obj": logger}

    def _note(self, details: Json) -> None:
        self.sent = True
        if details.get("log_event_type") == "post_api_call":
            self._receive(details.get("original_response"))

    def _receive(self, original_response: Any, *_: Any, **__: Any) -> None:
        if isinstance(original_response, str | bytes | dict):  # some routes report a coroutine too
            self.body = original_response
