"""Models named `local/<hub name>` or `local/<file>.gguf`, served by llama.cpp on this machine."""

from toolmaze.llm.local.server import LocalServer, serve
from toolmaze.llm.local.settings import has_tool_template, local_model, with_thinking_settled

__all__ = ["LocalServer", "has_tool_template", "local_model", "serve", "with_thinking_settled"]
