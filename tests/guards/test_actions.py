"""`recover` on Actions that really change something."""

import asyncio
import http.client
import subprocess
import urllib.error
from typing import Annotated, TypedDict

import httpx
import pytest
import requests
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool

from tests.support.guards import RULES
from toolmaze.errors import UserError
from toolmaze.guards import guard_tools
from toolmaze.records import ToolSpec, is_error, seeded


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
        return {"order_id": order_id, self.shows: shown[self.shows]}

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


@pytest.mark.parametrize("seed", range(5))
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


@pytest.mark.parametrize(
    "asked", ["Add two A-1.", "Lege zwei A-1 in den Korb.", "A-1を2つ追加して", "Add A-1 twice."]
)
def test_each_success_is_a_write_that_ran(asked):
    cart = []

    def add_to_cart(sku: str):
        cart.append(sku)
        return {"status": "added"}

    add, answers = guard_tools(RULES, actions=[add_to_cart], request=asked)["add_to_cart"], []
    while answers.count({"status": "added"}) < 2 and len(answers) < 4:
        answers.append(add("A-1"))
        assert len(cart) == sum(not is_error(answer) for answer in answers)
    assert len(cart) == 2


def _wrapping(_):
    error = RuntimeError("Die Kasse schweigt")
    error.__cause__ = TimeoutError()
    return error


LOST = [
    TimeoutError,
    ConnectionResetError,
    ConnectionAbortedError,
    BrokenPipeError,
    http.client.RemoteDisconnected,
    httpx.ReadError,
    httpx.RemoteProtocolError,
    requests.ReadTimeout,
    requests.ConnectionError,
    requests.exceptions.ChunkedEncodingError,
    lambda _: TimeoutError("连接被拒绝, refused"),
    lambda _: urllib.error.URLError(TimeoutError()),
    lambda _: urllib.error.HTTPError("/pay", 500, "Erreur interne", {}, None),
    lambda _: urllib.error.HTTPError("/pay", 503, "Request timed out", {}, None),
    _wrapping,
]


@pytest.mark.parametrize("error", LOST, ids=range(len(LOST)))
def test_a_refund_whose_answer_was_lost_is_paid_once(error):
    bare, till = Till(True, error=error), Till(True, error=error)
    blindly(lambda _: bare.refund_order(7))
    tools = till.guarded()
    result = blindly(lambda attempt: tools["refund_order"]("7" if attempt else 7))
    assert (bare.refunds, till.refunds) == ([7, 7], [7])
    assert "outcome is unknown" in result["error"]["message"]


@pytest.mark.parametrize("paid_first", [True, False])
@pytest.mark.parametrize("shows", ["refunded", "refunds", "status"])
def test_without_a_declaration_no_read_settles_a_lost_write(paid_first, shows):
    till = Till(paid_first, shows)
    tools = till.guarded()
    result = blindly(lambda _: tools["get_order"](7) and tools["refund_order"](7))
    assert "outcome is unknown" in result["error"]["message"]
    assert till.tries == 1


@pytest.mark.parametrize("shows", ["refunded", "balance"])
@pytest.mark.parametrize(("paid_first", "told"), [(True, "seems to have taken"), (False, "did not take")])
def test_a_declared_read_settles_a_lost_write(paid_first, told, shows):
    till = Till(paid_first, shows)
    refund = till.guarded(settling={"refund_order": ("get_order", 0)})["refund_order"]
    with pytest.raises(TimeoutError, match=told):
        refund(7)
    assert is_error(blindly(lambda _: refund(7))) == paid_first
    assert till.refunds == [7]


def test_a_write_that_lands_late_is_waited_for(monkeypatch):
    till = Till(False)
    monkeypatch.setattr(
        "toolmaze.guards.wrap.sleep", lambda seconds: seconds == 40 and till.refunds.append(7)
    )
    refund = till.guarded(settling={"refund_order": ("get_order", 40)})["refund_order"]
    blindly(lambda _: refund(7))
    assert (till.tries, till.refunds) == (1, [7])


def test_a_read_that_fails_settles_nothing():
    till = Till(False)

    def get_order(order_id: int):
        raise KeyError(order_id)

    settling = {"refund_order": ("get_order", 0)}
    tools = guard_tools("recover", reads=[get_order], actions=[till.refund_order], settling=settling)
    assert "outcome is unknown" in blindly(lambda _: tools["refund_order"](7))["error"]["message"]


def test_a_write_that_the_caller_stopped_waiting_for_is_not_sent_again():
    sent = []

    async def pay(amount: int):
        sent.append(amount)
        await asyncio.Event().wait()

    async def main():
        guarded = guard_tools(RULES, actions=[pay], request="Pay 5.")["pay"]
        waiting = asyncio.create_task(guarded(5))
        while not sent:
            await asyncio.sleep(0)
        waiting.cancel()
        await asyncio.wait([waiting])
        return await asyncio.wait_for(guarded(5), 10)

    assert "would do it twice" in asyncio.run(main())["error"]["message"]


@pytest.mark.parametrize("paid_first", [True, False])
def test_a_repeat_gets_the_first_calls_key(paid_first):
    till = Till(paid_first)
    refund = till.guarded(reads=False)["refund_order"]
    result = blindly(lambda attempt: refund(7, idempotency_key=f"key-{attempt}"))
    assert "the two count as one" in result["guard_note"]
    refund(7, idempotency_key="key-1")
    assert (till.refunds, till.keys) == ([7], {"key-0"})


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "name", ["dedupe_recipients", "nonce", "client_token", "non_idempotent", "schlüssel"]
)
def test_only_a_declared_argument_is_a_key(name, declared):
    sent = []

    def send_campaign(**arguments):
        sent.append(arguments)
        raise TimeoutError

    spec = ToolSpec(name="send_campaign", description="", parameters={"properties": {name: {}}})
    keys = {"send_campaign": name} if declared else {}
    send = guard_tools("recover", actions=[send_campaign], specs=[spec], keys=keys)["send_campaign"]
    with pytest.raises(TimeoutError) as raised:
        send(**{name: True})
    blindly(lambda _: send(**{name: True}))
    assert ("is safe" in str(raised.value), len(sent) > 1) == (declared, declared)


@pytest.mark.parametrize("key", ["", "key"])
def test_a_write_like_the_lost_one_is_asked_about_but_never_taken_for_it(key):
    till = Till(True)
    refund = till.guarded()["refund_order"]
    with pytest.raises(TimeoutError):
        refund(7, "January", key and "a")
    assert refund(8, "January", key and "b") == {"status": "refunded"}
    assert "looks like the earlier" in refund(7, "February", key and "c")["error"]["message"]
    assert till.refunds == [7, 8]
    blindly(lambda _: refund(7, "February", key and "c"))
    assert till.refunds == [7, 8, 7]


@pytest.mark.parametrize(
    ("first", "second", "is_held"),
    [
        (["a", "b"], ["B", "a"], True),
        ("a, b", ["b", "a"], True),
        ([{"id": 1, "n": 2}, {"id": 3, "n": 4}], [{"n": 4, "id": 3}, {"n": 2, "id": 1}], True),
        (["a", "b"], ["a", "c"], False),
    ],
)
def test_a_lost_write_in_another_order_is_asked_about(first, second, is_held):
    def send(to):
        if to is first:
            raise TimeoutError
        return {"status": "sent"}

    guarded = guard_tools("recover", actions=[send])["send"]
    with pytest.raises(TimeoutError):
        guarded(first)
    assert is_error(guarded(second)) == is_held


@pytest.mark.parametrize("text", ["Zeitüberschreitung", "délai dépassé", "No answer."])
def test_after_an_error_with_no_status_a_repeat_is_asked_about(text):
    till = Till(True, error=lambda _: RuntimeError(text))
    refund = till.guarded()["refund_order"]
    with pytest.raises(RuntimeError):
        refund(7)
    assert "does not show whether it took effect" in refund(7)["error"]["message"]
    assert till.refunds == [7]


@pytest.mark.parametrize(
    "error", [ConnectionRefusedError, httpx.ConnectTimeout, httpx.ConnectError, ValueError]
)
def test_a_call_that_surely_did_not_run_may_be_sent_again(error):
    till = Till(False, error=lambda _: error("timed out" if error is httpx.ConnectTimeout else "no"))
    refund = till.guarded(reads=False)["refund_order"]
    with pytest.raises(error):
        refund(7)
    assert refund(7) == {"status": "refunded"}


@pytest.mark.parametrize(
    ("declared", "told"),
    [
        ({"keys": {"refund": "reason"}}, "names of Actions"),
        ({"keys": {"refund_order": "token"}}, "has no argument 'token'"),
        ({"settling": {"refund_order": 2}}, "a read's name and seconds"),
        ({"settling": {"refund_order": ("get_order", -1)}}, "a read's name and seconds"),
        ({"settling": {"refund_order": ("refund_order", 1)}}, "is not a read"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, told):
    with pytest.raises(UserError, match=told):
        Till(True).guarded(**declared)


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
    assert "outcome is unknown" in first.content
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

    tools = guard_tools("recover", actions=[till.refund_order, batch_refund_order])
    with pytest.raises(TimeoutError):
        tools["refund_order"](7)
    assert "looks like the earlier refund_order" in tools["batch_refund_order"](7)["error"]["message"]
    assert till.refunds == [7]


@pytest.mark.parametrize(
    ("status", "message", "rerouted"),
    [
        (403, "Your role may not view salaries.", False),
        (403, "Access denied.", False),
        (451, "A legal order bars this record.", False),
        (402, "Not included in this plan.", False),
        (403, "This service does not show salaries to your API user.", False),
        (403, "", False),
        (404, "This endpoint does not exist.", False),
        (503, "Accès refusé.", True),
        (410, "Retired.", True),
    ],
)
def test_the_status_alone_decides_on_another_route(status, message, rerouted, monkeypatch):
    monkeypatch.setattr("toolmaze.guards.wrap.sleep", lambda _: None)

    class Pay(TypedDict):
        salary: int

    def payroll(name: str) -> Pay:
        return {"error": {"status": status, "message": message}}

    def export(name: str) -> Pay:
        return {"salary": 1}

    assert ("salary" in guard_tools("recover", reads=[payroll, export])["payroll"]("Ada")) == rerouted
