import asyncio
import inspect
from dataclasses import dataclass
from typing import TypedDict

import httpx
import pytest
from pydantic import BaseModel

from toolmaze.errors import UserError
from toolmaze.guards import guard_tools
from toolmaze.records import ToolSpec


class Stock(TypedDict):
    sku: str
    stock: int


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    waited = []
    monkeypatch.setattr("toolmaze.guards.wrap.sleep", lambda seconds: seconds and waited.append(seconds))
    return waited


def http_error(status, **headers):
    request = httpx.Request("GET", "http://127.0.0.1/stock")  # never sent
    return httpx.HTTPStatusError("failed", request=request, response=httpx.Response(status, headers=headers))


def scripted(name, *outcomes):
    """A tool that returns or raises each outcome in turn, and then the last one again."""

    def tool(sku: str) -> Stock:
        tool.calls += 1
        outcome = outcomes[min(tool.calls, len(outcomes)) - 1]
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    tool.__name__, tool.calls = name, 0
    return tool


GOOD = {"sku": "A-1", "stock": 4}


@pytest.mark.parametrize(
    "failure",
    [
        TimeoutError(),
        ConnectionResetError(),
        httpx.ReadTimeout(""),
        http_error(503),
        {"error": "database is locked"},
        {"error": "Error executing tool get: Service Unavailable"},
        {"error": {"status": 409, "message": "Datensatz gesperrt"}},
        {"error": {"status": 500, "message": "Lost for good, and fails on every call."}},
    ],
)
def test_a_read_is_retried_after_a_transient_failure(failure, pauses):
    tools = guard_tools("retry", reads=[scripted("get", failure, failure, GOOD)])
    assert tools["get"]("A-1") is GOOD
    assert pauses == [0.5, 1]


@pytest.mark.parametrize(("asked", "waited"), [("7", 7), ("9999", 30), ("soon", 0.5)])
def test_retry_after_is_heeded_within_bounds(asked, waited, pauses):
    guard_tools("retry", reads=[scripted("get", http_error(429, **{"Retry-After": asked}), GOOD)])["get"](
        "A-1"
    )
    assert pauses == [waited]


@pytest.mark.parametrize(
    ("error", "calls"),
    [
        (TimeoutError(), 4),
        (KeyError("A-1"), 1),
        (http_error(404), 1),
        (http_error(403), 1),
        (http_error(403, **{"Retry-After": "1"}), 4),
    ],
)
def test_an_exception_that_is_not_mended_is_raised_as_it_was(error, calls):
    get = scripted("get", error)
    with pytest.raises(type(error)) as raised:
        guard_tools("retry", reads=[get])["get"]("A-1")
    assert (raised.value, get.calls) == (error, calls)


def test_recover_ends_a_loop():
    get = scripted("get", {"error": {"status": 400, "message": "No."}})
    guarded = guard_tools("recover", reads=[get])["get"]
    results = [guarded("A-1") for _ in range(5)]
    assert get.calls == 3
    assert "failed before" in results[1]["guard_note"]
    assert "stop and say so" in results[3]["error"]["message"]


def test_an_action_is_never_repeated():
    order = scripted("order", TimeoutError(), GOOD)
    with pytest.raises(TimeoutError) as raised:
        guard_tools(["recover", "monitor", "second-source"], actions=[order])["order"]("A-1")
    assert order.calls == 1
    assert "outcome is unknown" in raised.value.__notes__[0]


def test_an_action_is_never_taken_for_another_route():
    get, order = scripted("get", http_error(410)), scripted("order", GOOD)
    with pytest.raises(httpx.HTTPStatusError):
        guard_tools("recover", reads=[get], actions=[order])["get"]("A-1")
    assert order.calls == 0


def test_recover_finds_the_other_tool_from_annotations():
    @dataclass
    class Count:
        stock: int

    class Shelf(BaseModel):
        stock: int

    def count(sku: str) -> Count:
        return Count(-16)

    def shelf(sku: str) -> Shelf:
        return Shelf(stock=4)

    result = guard_tools(["monitor", "recover"], reads=[count, shelf])["count"](sku="A-1")
    assert result["stock"] == 4
    assert "came from shelf" in result["guard_note"]


def test_specs_stand_in_for_annotations():
    def old(sku):
        raise NotImplementedError

    def new(sku):
        return GOOD

    schema = {"properties": {"sku": {"type": "string"}}, "required": ["sku"]}
    specs = [
        ToolSpec(name=name, description="", parameters=schema, outputs={"stock": "integer"})
        for name in ("old", "new")
    ]
    assert guard_tools("recover", reads=[old, new], specs=specs)["old"]("A-1")["stock"] == 4


def test_async_tools_run_side_by_side_and_fall_back_on_plain_ones():
    async def main():
        together = asyncio.Barrier(50)

        async def live(sku: str) -> Stock:
            await together.wait()
            raise http_error(410)

        tools = guard_tools("recover", reads=[live, scripted("cached", GOOD)])
        assert inspect.iscoroutinefunction(tools["live"])
        return await asyncio.gather(*(tools["live"](f"A-{index}") for index in range(50)))

    assert {result["stock"] for result in asyncio.run(main())} == {4}


@pytest.mark.parametrize(
    "value", [None, 3, "text", b"\xff", [1, 2], object(), iter([1]), {"error": None}, float("nan")]
)
def test_a_sound_result_comes_back_untouched(value):
    def get(first, /, *rest, option=1, **more):
        """Gets."""
        return value

    names = ["recover", "monitor", "second-source", "ground", "curate"]
    guarded = guard_tools(names, reads=[get], request="Get 1.")["get"]
    assert guarded(1, 2, other=3) is value
    assert (guarded.__doc__, inspect.signature(guarded)) == ("Gets.", inspect.signature(get))


def test_second_source_holds_an_action_once():
    orders = []

    def order(amount: int):
        orders.append(amount)

    reads = [scripted("get", {"sku": "A-1", "stock": 41}), scripted("audit", {"sku": "A-1", "stock": 14})]
    tools = guard_tools("second-source", reads=reads, actions=[order])
    stock = tools["get"]("A-1")["stock"]
    assert "get gave stock = 41, but audit gives 14" in tools["order"](stock)["error"]["message"]
    assert orders == []
    tools["order"](stock)
    assert orders == [41]


def test_ground_names_the_lookup_for_a_made_up_figure_and_id():
    def order(sku: str, amount: int):
        return "ordered"

    tools = guard_tools(
        "ground", reads=[scripted("get", GOOD)], actions=[order], request="Double the stock of A-1."
    )
    assert "1000 is made up. First call get." in tools["order"]("A-1", 1000)["error"]["message"]
    assert 'sku "sku" is made up' in tools["get"]("sku")["error"]["message"]
    tools["get"]("A-1")
    assert tools["order"]("A-1", 8) == "ordered"  # worked out from what was looked up


def test_ground_refuses_a_similar_id_in_place_of_a_missing_one():
    def get(sku: str):
        return {"error": {"status": 404, "message": f"No {sku}."}}

    def search():
        return ["AB-1235"]

    tools = guard_tools("ground", reads=[get, search], request="How many AB-1234 are left?")
    tools["get"]("AB-1234"), tools["search"]()
    assert 'about "AB-1234", not "AB-1235"' in tools["get"]("AB-1235")["error"]["message"]


def test_curate_shows_all_to_an_agent_that_asks_again():
    class Listing(TypedDict):
        entries: list[str]

    def ls() -> Listing:
        return {"entries": ["a/refunds.csv", "a/fines.csv", "a/README.md", "b/rates.csv"]}

    guarded = guard_tools("curate", reads=[ls], request="Total the refunds.")["ls"]
    assert guarded()["entries"] == ["a/refunds.csv", "a/README.md", "b/rates.csv"]
    assert guarded() == ls()


@pytest.mark.parametrize(
    ("guards", "given", "told"),
    [
        ("critic", {}, "with_critic"),
        ("ground", {}, "Give request"),
        ("retyr", {}, "Did you mean 'retry'"),
        ("retry", {"reads": ["get"]}, "not a function"),
        ("retry", {"reads": [http_error], "actions": [http_error]}, "Two tools"),
        ("retry", {"specs": [ToolSpec(name="x", description="", parameters={})]}, "matches no function"),
    ],
)
def test_mistakes_are_named(guards, given, told):
    with pytest.raises(UserError, match=told):
        guard_tools(guards, **given)
