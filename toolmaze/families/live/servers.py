"""The tools of an MCP server."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from toolmaze.errors import missing_extra
from toolmaze.functions import VALUE, as_result
from toolmaze.records import Json, ToolSpec


def _is_from_the_sdk(given: Any, *classes: str) -> bool:
    return any(
        kind.__module__.partition(".")[0] == "mcp" and kind.__name__ in classes
        for kind in type(given).__mro__
    )


def is_connection(given: Any) -> bool:
    return _is_from_the_sdk(given, "Client", "ClientSession")


def is_command(given: Any) -> bool:
    return _is_from_the_sdk(given, "StdioServerParameters")


def is_server(given: Any) -> bool:
    """Whether it says how to reach a server: a command, an address, or the server itself."""
    is_address = isinstance(given, str) and given.startswith(("http://", "https://"))
    return is_address or is_command(given) or _is_from_the_sdk(given, "MCPServer", "Server")


def client_of(server: Any) -> Any:
    try:
        from mcp import Client, stdio_client
    except ImportError:
        raise missing_extra("An MCP server", "mcp") from None
    if not is_command(server):
        return Client(server)
    if os.name == "posix":  # on Windows the SDK's job object does the same
        search = (server.env or {}).get("PATH")
        if os.sep not in server.command and not shutil.which(server.command, path=search):
            raise FileNotFoundError(f"There is no command {server.command}")
        watchdog = ["-I", "-S", str(Path(__file__).with_name("watchdog.py")), str(os.getpid())]
        arguments = [*watchdog, server.command, *server.args]
        server = server.model_copy(update={"command": sys.executable, "args": arguments})
    return Client(stdio_client(server, errlog=sys.__stderr__ or sys.stderr))  # a notebook's may be no file


async def tools_of(client: Any) -> list[tuple[ToolSpec, Callable[[Json], Any]]]:
    from mcp import types

    session, tools = getattr(client, "session", client), []
    page = await session.list_tools()
    tools += page.tools
    while page.next_cursor:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=page.next_cursor))
        tools += page.tools
    return [(_spec(tool), partial(_call, client, tool.name)) for tool in tools]


def _spec(tool: Any) -> ToolSpec:
    fields = (tool.output_schema or {}).get("properties", {})
    outputs = {}
    for name, field in fields.items():
        kind = field.get("type") if isinstance(field, dict) else None
        outputs[name] = kind if isinstance(kind, str) else "any"
    return ToolSpec(
        name=tool.name,
        description=tool.description or "",
        parameters={"properties": {}} | tool.input_schema,
        outputs={} if list(outputs) == [VALUE] else outputs,
        read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        idempotent=bool(tool.annotations and tool.annotations.idempotent_hint),
    )


async def _call(client: Any, name: str, arguments: Json) -> Json:
    reply = await client.call_tool(name, arguments)
    texts = [getattr(part, "text", f"[{part.type}]") for part in reply.content]
    if reply.is_error:
        return {"error": {"status": None, "code": "tool_error", "message": "\n".join(texts)}}
    if reply.structured_content is not None:
        return as_result(reply.structured_content)
    if len(texts) == 1:
        return as_result(texts[0])
    return {VALUE: [part.get(VALUE, part) for part in map(as_result, texts)]}  # a list comes an item a block
