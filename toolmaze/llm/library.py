"""The one import of litellm, put off because it takes seconds."""

import gc
import logging
import os
from functools import cache
from typing import Any

ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or it fetches prices, which would differ from day to day
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads keys from any .env file that it finds
}


@cache
def litellm() -> Any:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import litellm as library

    library.suppress_debug_info = True  # it prints advice on stdout, which is for results
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its errors are reported, and scrubbed, here
    gc.freeze()  # or every full collection walks litellm's million objects
    return library
