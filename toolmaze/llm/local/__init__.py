"""Models named `local/<hub name>` or `local/<file>.gguf`, served by llama.cpp on this machine."""

from toolmaze.llm.local.server import LocalServer, serve
from toolmaze.llm.local.settings import check_local

__all__ = ["LocalServer", "check_local", "serve"]
