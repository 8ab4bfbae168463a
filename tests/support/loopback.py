"""A scriptable model server on loopback that speaks six providers' wire formats (see `NAMES`).

    with Loopback([call("get_time", city="Oslo"), Fail(429), "It is noon."]) as server:
        model = server.model()            # or server.model("anthropic"); server.api_base for the command line
        ...
        server.requests[0].messages       # in OpenAI form, whatever the wire

A script is a list, served in order of arrival with its last item repeated, or a function of `Asked`. An item
is text, a `Say`, a `Fail`, a `Raw`, or RESET, HANG or DRIP. A preflight takes two items of a list.
`in_child` serves from another process, so that the server's CPU is not counted.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from urllib.request import ProxyHandler, build_opener

from aiohttp import web

from tests.support.wire_formats import FORMATS, error_body
from toolmaze.records import ModelSettings

NAMES = {
    "openai": "openai/loopback",
    "anthropic": "anthropic/claude-sonnet-4-6",
    "gemini": "gemini/gemini-2.5-flash",
    "responses": "openai/gpt-5.3-codex",
    "openrouter": "openrouter/some/model",
    "bedrock": "bedrock/us.anthropic.claude-sonnet-4-6",  # needs AWS_ENVIRONMENT
}
# Made up, and with every other source turned off, so that no library looks for real credentials.
AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "made-up-key-id-0123",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-0123",
    "AWS_REGION_NAME": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_CONFIG_FILE": os.devnull,
}
_ROUTES = {
    "/api/v1/chat/completions": "openrouter",
    "/chat/completions": "openai",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    "/responses": "responses",
    "/converse": "bedrock",
}
_BASES = {"openai": "/v1", "responses": "/v1", "gemini": "/v1beta", "openrouter": "/api/v1"}
RESET, HANG, DRIP = object(), object(), object()


@dataclass
class Asked:
    wire: str
    body: dict
    headers: dict
    messages: list  # in OpenAI form
    tools: list  # names
    path: str = ""

    @property
    def turn(self):
        """How many replies the conversation holds already."""
        return sum(message["role"] == "assistant" for message in self._own_messages)

    @property
    def _own_messages(self):
        """Without the worked example that the JSON tool format shows first."""
        opens = [
            i for i, m in enumerate(self.messages) if m["role"] == "user" and "\nRequest: " in m["content"]
        ]
        return self.messages[opens[1] :] if len(opens) > 1 else self.messages

    @property
    def request(self):
        return next(message["content"] for message in self._own_messages if message["role"] == "user")

    @property
    def results(self):
        return [json.loads(message["content"]) for message in self.messages if message["role"] == "tool"]

    @property
    def is_preflight(self):
        return self.request.endswith("What time is it in Oslo?")


@dataclass
class Say:
    text: str | None = None
    calls: list = field(
        default_factory=list
    )  # (name, arguments); arguments given as text are sent as they are
    finish: str | None = None  # in the wire's own words
    usage: tuple | None = ()  # (prompt, completion); () counts four characters a token, None sends none
    extra: dict = field(default_factory=dict)  # more fields of an OpenAI message
    thinking: tuple | None = None  # (text, signature)
    body: dict = field(default_factory=dict)  # fields that replace the reply's own


@dataclass
class Fail:
    status: int
    message: str = "Scripted failure"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: dict | str
    status: int = 200
    content_type: str = "application/json"


_BUSY = Fail(429, headers={"Retry-After": "0"})


def call(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def by_turn(*items):
    """A script that gives every conversation these items in order, and passes the preflight."""
    return lambda asked: "Done." if asked.is_preflight else items[min(asked.turn, len(items) - 1)]


class Loopback:
    """Past `capacity` requests at once, the rest get a 429."""

    def __init__(self, script=("Done.",), *, latency=0, capacity=None, keep=True):
        self.script, self.latency, self.capacity, self.keep = script, latency, capacity, keep
        self.failure_rate = 0  # the share of requests that get a 429, a 500, a reset or a hang
        self.requests = []  # every Asked, unless keep is False
        self.answered = []  # those that got a Say
        self.counts = {"requests": 0, "answered": 0, "in_flight": 0, "most_at_once": 0}
        self._random = random.Random(0)
        self._served = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def model(self, wire="openai", **settings):
        api_base = self.url + _BASES.get(wire, "")
        return ModelSettings(**{"name": NAMES[wire], "api_base": api_base, **settings})

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_get("/counts", self._counts)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_base = f"{self.url}/v1"

    async def _counts(self, _):
        return web.json_response(self.counts)

    async def _handle(self, request):
        wire = next((wire for ending, wire in _ROUTES.items() if request.path.endswith(ending)), None)
        if wire is None:
            raise web.HTTPNotFound
        body = await request.json()
        asked = Asked(
            wire,
            body,
            {name.lower(): value for name, value in request.headers.items()},
            *FORMATS[wire][0](body),
            request.path,
        )
        counts = self.counts
        counts["requests"] += 1
        if self.keep:
            self.requests.append(asked)
        if self.capacity is not None and counts["in_flight"] >= self.capacity:
            return await self._send(request, asked, _BUSY)
        counts["in_flight"] += 1
        counts["most_at_once"] = max(counts["most_at_once"], counts["in_flight"])
        try:
            item = self._next(asked)
            if self.latency:
                await asyncio.sleep(self.latency)
            return await self._send(request, asked, item)
        finally:
            counts["in_flight"] -= 1

    def _next(self, asked):
        if self._random.random() < self.failure_rate:
            return self._random.choice((_BUSY, Fail(500), RESET, HANG))
        if callable(self.script):
            return self.script(asked)
        self._served += 1
        return self.script[min(self._served, len(self.script)) - 1]

    async def _send(self, request, asked, item):
        if item is RESET:
            request.transport.abort()
            return web.Response()
        if item is HANG:
            await asyncio.Event().wait()
        if item is DRIP:
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(request)
            while True:
                await response.write(b" ")
                await asyncio.sleep(0.02)
        if isinstance(item, Raw):
            text = item.body if isinstance(item.body, str) else json.dumps(item.body)
            return web.Response(text=text, status=item.status, content_type=item.content_type)
        if isinstance(item, Fail):
            return web.json_response(error_body(asked.wire, item), status=item.status, headers=item.headers)
        self.counts["answered"] += 1
        if self.keep:
            self.answered.append(asked)
        if item == "Done." and asked.is_preflight and "response_format" in asked.body:
            item = json.dumps({"call": {"name": "final_answer", "arguments": {"text": item}}})
        say = Say(item) if isinstance(item, str) else item
        usage = say.usage
        if usage == ():
            usage = (request.content_length // 4, len(f"{say.text}{say.calls}") // 4 + 1)
        return web.json_response(FORMATS[asked.wire][1](say, asked, usage) | say.body)


@dataclass
class Child:
    url: str
    api_base: str
    model = Loopback.model

    @property
    def counts(self):
        with build_opener(ProxyHandler({})).open(f"{self.url}/counts") as reply:
            return json.load(reply)


@contextmanager
def in_child(script, *arguments, **options):
    """Serves the script named `module:attr`, or the one that it returns for `arguments` (JSON data)."""
    command = [sys.executable, "-m", "tests.support.loopback", json.dumps([script, arguments, options])]
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=root
    ) as child:
        url = child.stdout.readline().strip()
        assert url, "the loopback server did not start"
        yield Child(url, f"{url}/v1")


def _serve_until_stdin_closes(name, arguments, options):
    script = resolve_name(name)
    with Loopback(script(*arguments) if arguments else script, keep=False, **options) as server:
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    # By its real name, so that a script's Say and RESET are the ones that the server knows.
    resolve_name("tests.support.loopback:_serve_until_stdin_closes")(*json.loads(sys.argv[1]))
