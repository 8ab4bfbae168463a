from toolmaze.functions import is_langchain_tool, spec_of, type_hints

__all__ = ["is_langchain_tool", "spec_of", "type_hints"]
