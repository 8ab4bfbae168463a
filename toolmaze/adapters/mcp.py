"""A session as an MCP server on stdin and stdout. It answers while the session is still being prepared."""

import asyncio
import json
import signal
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from anyio import lowlevel, to_thread
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from toolmaze.adapters.session import OWN_TOOLS, Session, decoded
from toolmaze.errors import Unfinished, UserError
from toolmaze.records import error_result, is_error
from toolmaze.threads import in_background

INSTRUCTIONS = "Call next_task, do what it asks with its tools, then call finish_task."


class _Terminated(BaseException):
    """SIGTERM. It says nothing of whether the agent had finished."""


async def _taking_json_text(ctx: Any, call_next: Any) -> Any:
    """Before the SDK sees the arguments, since it refuses any that are no object."""
    given = (ctx.params or {}).get("arguments") if ctx.method == "tools/call" else None
    if isinstance(given, str):
        ctx = replace(ctx, params={**ctx.params, "arguments": decoded(given)})
    return await call_next(ctx)


def server_of(ready: "Future[Session]", may_be_proxy: bool = False) -> Server[Any]:
    """A user's suite may turn out to be a proxy, whose agent must hear nothing of the session's own tools."""
    turn, changes = asyncio.Lock(), InMemorySubscriptionBus()

    async def prepared() -> Session:
        return await asyncio.shield(asyncio.wrap_future(ready))  # a cancelled request must not cancel it

    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        tools = (await prepared()).tools if may_be_proxy or ready.done() else OWN_TOOLS.values()
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool.name,
                    description=tool.full_description,
                    input_schema=tool.parameters,
                    annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
                )
                for tool in tools
            ]
        )

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        async with turn:
            session = await prepared()
            before, session.owes_reply = session.tools, True
            try:
                result = await to_thread.run_sync(session.call, params.name, params.arguments)
            except (Unfinished, UserError) as stop:  # the folder cannot be written, or a world not opened
                print(f"toolmaze: {stop}", file=sys.stderr)
                result = error_result(507, "not_saved", str(stop))
            await lowlevel.checkpoint()  # ends here if the client has left meanwhile
            session.owes_reply = False
            meta = {"toolmaze/task_over": not session.is_open}
            if session.tools != before:  # clients of the older and the newer protocol hear this differently
                await context.session.send_tool_list_changed()
                await changes.publish(ToolsListChanged())
        text = types.TextContent(type="text", text=json.dumps(result, ensure_ascii=False))
        return types.CallToolResult(
            content=[text], structured_content=result, is_error=is_error(result), _meta=meta
        )

    server: Server[Any] = Server(
        "toolmaze",
        version=version("toolmaze"),
        instructions=None if may_be_proxy else INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(changes),
    )
    server.middleware.append(_taking_json_text)
    return server


def _listening(server: Server[Any]) -> "Future[None]":
    """Returns once the server holds stdin and stdout. The future is done when the client has left."""
    holds_stdio = threading.Event()

    async def listen() -> None:
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        try:
            async with stdio_server() as (requests, responses):
                holds_stdio.set()
                await server.run(requests, responses, options)
        except* BrokenPipeError:
            pass  # the client has left
        finally:
            holds_stdio.set()

    ended = in_background(partial(anyio.run, listen))  # nothing could wake this thread from reading stdin
    holds_stdio.wait()
    return ended


def _ignore_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # SIG_IGN would pass to what a teardown starts


def _terminate(*_: object) -> None:
    _ignore_sigterm()
    raise _Terminated


def serve(preparing: AbstractContextManager[Session], may_be_proxy: bool) -> None:
    """Serves until the client leaves. What users' code prints goes to stderr."""
    ready = Future[Session]()
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        ended = _listening(server_of(ready, may_be_proxy))
        with redirect_stdout(sys.stderr), preparing as session:
            client_left = False
            try:
                ready.set_result(session)
                while not ended.done():
                    wait([ended], timeout=0.2)  # a signal that another thread received wakes no endless wait
                ended.result()
                client_left = True
            finally:
                _ignore_sigterm()
                session.close(interrupted=not client_left)
                print(f"toolmaze: {session.summary()}", file=sys.stderr)
    except _Terminated:
        pass
    finally:
        signal.signal(signal.SIGTERM, usual)
