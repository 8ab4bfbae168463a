"""The forms that tools and setups come in."""

import asyncio
import dataclasses
import datetime
import sqlite3
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace

import anyio
import pytest
from langchain_core.tools import tool

import toolmaze
from tests.support.shops import Shop, blind, suite
from toolmaze import score
from toolmaze.families.live import LiveSuite, LiveTask

closed = []


class Closing(Shop):
    def close(self):
        super().close()
        closed.append(self)


class Async(Closing):
    async def refund_order(self, order_id: int, amount: float):
        await asyncio.sleep(0)
        return super().refund_order(order_id, amount)


class Managed(Closing):
    def __enter__(self):
        pass

    def __exit__(self, *_):
        self.close()


def yielding():
    shop = Closing()
    yield shop
    shop.close()


@asynccontextmanager
async def in_a_task_group():
    async with anyio.create_task_group():  # which must be left by the task that entered it
        shop = Async()
        yield shop
        shop.close()


async def awaited():
    return Closing()


def with_langchain_tools():
    shop = Closing()

    @tool
    async def refund_order(order_id: int, amount: float):
        """Pays."""
        return shop.refund_order(order_id, amount)

    class State(SimpleNamespace):
        refunds = property(lambda _: shop.refunds)

    return State(tools=[tool(shop.get_order), refund_order], close=shop.close)


@pytest.mark.parametrize(
    "setup",
    [
        Closing,
        lambda: Closing(),
        Async,
        Managed,
        yielding,
        contextmanager(yielding),
        in_a_task_group,
        awaited,
        with_langchain_tools,
    ],
)
def test_each_episode_gets_a_fresh_setup_that_is_torn_down(setup, tmp_path):
    live = suite(orders=[7], setup=setup, faults=["lost_ack", "timeout"])
    toolmaze.generate(live)
    closed.clear()
    episodes = toolmaze.run(live, agent=blind, out=tmp_path / "run").episodes
    assert {one.scenario.variant: score(one).success for one in episodes} == {
        "": True,
        "timeout": True,
        "lost_ack": False,
    }
    assert len(set(closed)) == 3


def environment(*functions, **more):
    live = LiveSuite("own", lambda: list(functions), tasks=[LiveTask("a", "Do it.")], **more)
    return toolmaze.Environment(toolmaze.generate(live)[0])


@dataclasses.dataclass
class Slot:
    day: datetime.date


def _rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("SELECT 1 AS id")


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: None, {"result": None}),
        (lambda: "text", {"result": "text"}),
        (lambda: '{"a": 1}', {"a": 1}),
        (lambda: (1, float("nan")), {"result": [1, "NaN"]}),
        (lambda: Slot(datetime.date(2027, 3, 1)), {"day": "2027-03-01"}),
        (_rows, {"result": [{"id": 1}]}),
        (lambda: {}["k"], {"error": {"status": None, "code": "KeyError", "message": "'k'"}}),
        (lambda: exit(3), {"error": {"status": None, "code": "SystemExit", "message": "3"}}),
    ],
)
def test_any_result_or_exception_is_an_ordinary_response(make, shown):
    def give():
        return make()

    with environment(give) as env:
        assert env.call("give") == shown
        assert len(env.finish().effects) == ("error" not in shown)  # undeclared, so it is an Action


def test_arguments_arrive_in_their_declared_types():
    def book(slot: Slot, /, hours: int = 2):
        return [slot.day.year, hours]

    with environment(book) as env:
        assert env.call("book", {"slot": {"day": "2027-03-01"}}) == {"result": [2027, 2]}


def test_a_tool_that_hangs_is_a_timeout_and_the_episode_goes_on():
    released = threading.Event()

    def stuck():
        released.wait()

    async def waiting():
        await asyncio.Event().wait()

    def quick():
        return 1

    with environment(stuck, waiting, quick, reads=["stuck", "waiting"], tool_timeout=0.2) as env:
        assert [env.call(name)["error"]["status"] for name in ("waiting", "stuck")] == [504, 504]
        assert env.call("quick") == {"result": 1}
        assert env.finish("Done.").outcome == "answered"
    released.set()


counter = SimpleNamespace(value=0)


def add_one():
    time.sleep(0.02)
    counter.value += 1


def test_functions_that_share_their_state_play_one_episode_at_a_time(tmp_path):
    def reset():
        counter.value = 0
        return counter

    def agent(toolbox):
        toolbox.call("add_one")

    tasks = [LiveTask(str(n), "Add one.", lambda state, _: state.value == 1) for n in range(6)]
    live = LiveSuite("counter", reset, actions=[add_one], tasks=tasks, faults=[])
    run = toolmaze.run(live, agent=agent, out=tmp_path / "run")
    assert [score(one).success for one in run.episodes] == [True] * 6
