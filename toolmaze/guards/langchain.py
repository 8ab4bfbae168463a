"""A LangChain tool under guard."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from time import sleep
from typing import Any

from toolmaze.functions.results import Function
from toolmaze.guards.invocation import Invocation
from toolmaze.guards.steps import Guard
from toolmaze.records import Json


def guarded_langchain_tool(tool: Any, functions: dict[str, Function], guards: Sequence[Guard]) -> Any:
    """A copy whose body alone is replaced, so validation, callbacks and injected arguments work as before."""
    from langchain_core.tools import BaseTool, ToolException

    parameters = list(tool.args)  # those that the model gives
    has_artifact = tool.response_format == "content_and_artifact"

    class _Advised(ToolException):
        """Reaches the model as the tool's error, where any other exception would end the agent's run."""

    @contextmanager
    def invoking(args: Any, kwargs: Json, awaits: bool) -> Iterator[tuple[Invocation, Function]]:
        artifacts = [None]

        def content(value: Any) -> Any:
            if has_artifact:
                value, artifacts[0] = value
            return value

        async def awaited(changes: Json) -> Any:
            return content(await tool._arun(*args, **kwargs | changes))

        def plain(changes: Json) -> Any:
            return content(tool._run(*args, **kwargs | changes))

        given = dict(zip(parameters, args, strict=False)) | {k: kwargs[k] for k in parameters if k in kwargs}
        invocation = Invocation(functions, guards, tool.name, given, awaited if awaits else plain)
        try:
            yield invocation, lambda value: (_as_text(value), artifacts[0]) if has_artifact else value
        except Exception as error:
            if not invocation.advised:
                raise
            raise _Advised(f"{type(error).__name__}: {error}") from error

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        with invoking(args, kwargs, awaits=False) as (invocation, packed):
            return packed(invocation.run(sleep))

    @wraps(tool._run if type(tool)._arun is BaseTool._arun else tool._arun)
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        with invoking(args, kwargs, awaits=True) as (invocation, packed):
            return packed(await invocation.run_async())

    def handled(error: Exception) -> Any:
        own = tool.handle_tool_error
        if isinstance(error, _Advised) or own is True:
            return str(error)
        if not own:
            raise error
        return own(error) if callable(own) else own

    guarded = tool.model_copy(update={"handle_tool_error": handled})
    vars(guarded).update(_run=run, _arun=run_async)
    return guarded


def _as_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict) else value
