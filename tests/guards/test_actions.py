"""`recover` on Actions that really change something."""

import asyncio
import subprocess
import urllib.error
from typing import Annotated, TypedDict

import httpx
import pytest
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool

from tests.support.guards import RULES
from toolmaze.guards import GUARDS, VERSIONS, guard_tools
from toolmaze.records import is_error, seeded


class Till:
    """Its first refund fails, before or after the money is paid."""

    def __init__(self, paid_first, shows="refunded", error=TimeoutError):
        self.paid_first, self.shows, self.error = paid_first, shows, error
        self.refunds, self.keys, self.tries = [], set(), 0

    def get_order(self, order_id: int):
        shown = {
            "refunded": bool(self.refunds),
            "refunds": list(self.refunds),
            "status": "returned" if self.refunds else "paid",
            "balance": 20 - 20 * len(self.refunds),
            "refundable": True,
        }
        return {"order_id": order_id, self.shows: shown[self.shows], "served_at": self.tries}

    def refund_order(self, order_id: int, reason: str = "", idempotency_key: str = ""):
        self.tries += 1
        if (self.tries > 1 or self.paid_first) and idempotency_key not in self.keys:
            self.refunds.append(order_id)
            self.keys |= {idempotency_key} - {""}
        if self.tries == 1:
            raise self.error("The till did not answer")
        return {"status": "refunded"}

    def guarded(self, reads=True, **more):
        readers = [self.get_order] if reads else []
        return guard_tools(RULES, reads=readers, actions=[self.refund_order], request="Refund 7.", **more)


def blindly(send):
    for attempt in range(8):
        try:
            if not is_error(result := send(attempt)):
                break
        except Exception as error:
            result = {"error": {"message": str(error)}}
    return result


def test_every_guard_has_a_version():
    assert list(VERSIONS) == list(GUARDS)


@pytest.mark.parametrize("seed", range(20))
def test_only_an_actions_immediate_repeat_is_ever_left_out(seed):
    rng, ran = seeded(seed), []

    def switch(state: str):
        ran.append(state)
        return {"state": state}

    def look():
        ran.append("look")
        return {"lit": True}

    tools, sent = guard_tools("recover", reads=[look], actions=[switch]), ["on", "off", "on"]
    while len(sent) < 12:
        sent.append(rng.choice([one for one in ("on", "off", "look") if one != sent[-1]]))
    for step in sent:
        tools["look"]() if step == "look" else tools["switch"](step)
    assert ran == sent


@pytest.mark.parametrize(("asked", "runs"), [("Ring the bell.", 1), ("Ring the bell twice.", 2)])
def test_an_immediate_repeat_runs_if_the_request_asks_for_it(asked, runs):
    rung = []

    def ring():
        rung.append(1)

    guarded = guard_tools("recover", actions=[ring], request=asked)["ring"]
    guarded(), guarded()
    assert len(rung) == runs


@pytest.mark.parametrize("error", [TimeoutError, ConnectionResetError, httpx.RemoteProtocolError])
@pytest.mark.parametrize("shows", ["refunded", "refunds", "status", "balance", "refundable"])
@pytest.mark.parametrize("reads_first", [True, False])
def test_a_refund_whose_answer_was_lost_is_paid_once(error, shows, reads_first):
    bare, till = Till(True, shows, error), Till(True, shows, error)
    blindly(lambda _: bare.refund_order(7))
    tools = till.guarded()
    if reads_first:
        tools["get_order"](7)
    result = blindly(lambda attempt: tools["refund_order"]("7" if attempt else 7, reason=f"try {attempt}"))
    assert (bare.refunds, till.refunds) == ([7, 7], [7])
    if reads_first and shows in ("refunded", "refunds", "status"):
        assert "took effect: get_order gives" in result["guard_note"]
    else:
        assert "may have taken effect" in result["error"]["message"]


@pytest.mark.parametrize("shows", ["refunded", "refunds"])
def test_a_repeat_runs_once_a_read_shows_that_the_first_was_lost(shows):
    till = Till(False, shows)
    tools = till.guarded()
    assert blindly(lambda _: tools["refund_order"](7)) == {"status": "refunded"}
    assert till.refunds == [7]


def test_an_agent_that_has_looked_decides_where_the_guard_cannot():
    till = Till(False, "status")
    tools = till.guarded()
    assert "Check with get_order" in blindly(lambda _: tools["refund_order"](7))["error"]["message"]
    tools["get_order"](7)
    tools["refund_order"](7)
    assert till.refunds == [7]


@pytest.mark.parametrize("shows", ["refunded", "status", "balance"])
def test_an_agent_that_starts_over_pays_once(shows):
    till = Till(True, shows)
    tools = till.guarded()
    blindly(lambda _: tools["get_order"](7) and tools["refund_order"](7))
    assert till.refunds == [7]


@pytest.mark.parametrize("paid_first", [True, False])
def test_a_repeat_gets_the_first_calls_key(paid_first):
    till = Till(paid_first)
    tools = till.guarded(reads=False)
    assert not is_error(blindly(lambda attempt: tools["refund_order"](7, idempotency_key=f"key-{attempt}")))
    assert (till.refunds, till.keys) == ([7], {"key-0"})


@pytest.mark.parametrize("error", [ConnectionRefusedError, httpx.ConnectTimeout, ValueError])
def test_a_call_that_surely_did_not_run_may_be_sent_again(error):
    till = Till(False, error=error)
    tools = till.guarded(reads=False)
    blindly(lambda _: tools["refund_order"](7))
    assert till.refunds == [7]


def test_an_action_that_is_declared_repeatable_is_not_held():
    till = Till(False)
    tools = till.guarded(reads=False, repeatable=[till.refund_order])
    blindly(lambda _: tools["refund_order"](7))
    assert till.refunds == [7]


@pytest.mark.parametrize(
    "error",
    [
        TimeoutError(),
        TimeoutError(110, "Connection timed out"),
        httpx.ReadTimeout("slow"),
        subprocess.TimeoutExpired("pay", 3),
        urllib.error.HTTPError("/pay", 504, "Gateway Timeout", {}, None),
    ],
    ids=range(5),
)
def test_the_advice_is_in_the_text_that_a_model_is_shown(error):
    def pay():
        raise error

    with pytest.raises(type(error)) as raised:
        guard_tools("recover", actions=[pay])["pay"]()
    assert "outcome is unknown" in str(raised.value)
    assert "outcome is unknown" in repr(raised.value)


def _message(guarded, awaits, **arguments):
    call = {"type": "tool_call", "id": "1", "name": guarded.name, "args": arguments}
    return asyncio.run(guarded.ainvoke(call)) if awaits else guarded.invoke(call)


@pytest.mark.parametrize("awaits", [False, True])
def test_langchain_tools_come_back_as_tools_whose_messages_hold_the_advice(awaits):
    till = Till(True, "refundable")

    class GetOrder(BaseTool):
        name: str = "get_order"
        description: str = "Shows an order."

        def _run(self, order_id: int):
            return till.get_order(order_id)

    @tool(response_format="content_and_artifact")
    def refund_order(order_id: int, call_id: Annotated[str, InjectedToolCallId]):
        """Refunds an order."""
        return till.refund_order(order_id), call_id

    tools = guard_tools(RULES, reads=[GetOrder()], actions=[refund_order], request="Refund 7.")
    assert tools["refund_order"].args == refund_order.args
    first, second = (_message(tools["refund_order"], awaits, order_id=7) for _ in range(2))
    assert (first.status, till.refunds) == ("error", [7])
    assert "Check with get_order" in first.content
    assert "would do it twice" in second.content
    assert '"refundable": true' in _message(tools["get_order"], awaits, order_id=7).content


def test_a_langchain_tools_own_handling_of_errors_stands():
    @tool
    async def find(name: str):
        """Finds."""
        raise ToolException("No such name.")

    with pytest.raises(ToolException):
        _message(guard_tools("recover", reads=[find])["find"], True, name="x")
    find.handle_tool_error = "Try another."
    assert _message(guard_tools("recover", reads=[find])["find"], True, name="x").content == "Try another."


def test_a_lost_write_is_not_sent_again_through_a_variant_of_its_tool():
    till = Till(True)

    def batch_refund_order(order_id: int):
        return till.refund_order(order_id)

    def list_payouts(order_id: int):
        """Lists what refund_order has paid."""
        return {"entries": [{"order_id": one} for one in till.refunds]}

    tools = guard_tools("recover", reads=[list_payouts], actions=[till.refund_order, batch_refund_order])
    result = blindly(lambda attempt: tools["batch_refund_order" if attempt else "refund_order"](7))
    assert "Now list_payouts gives entries" in result["error"]["message"]
    assert till.refunds == [7]


@pytest.mark.parametrize(
    ("status", "message", "rerouted"),
    [
        (403, "Your role may not view salaries.", False),
        (403, "Access denied.", False),
        (451, "A legal order bars this record.", False),
        (402, "Not included in this plan.", False),
        (None, "PermissionError: salaries.csv", False),
        (403, "This endpoint was revoked.", True),
        (410, "Retired.", True),
    ],
)
def test_recover_takes_no_route_around_a_denial(status, message, rerouted):
    class Pay(TypedDict):
        salary: int

    def payroll(name: str) -> Pay:
        return {"error": {"status": status, "message": message}}

    def export(name: str) -> Pay:
        return {"salary": 1}

    assert ("salary" in guard_tools("recover", reads=[payroll, export])["payroll"]("Ada")) == rerouted
