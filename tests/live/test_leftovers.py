"""Actions given as plain functions, with nothing to reset them."""

import pytest

import toolmaze
from toolmaze import LiveSuite, LiveTask, Unfinished


def play(check, out):
    refunds = []

    def refund_order(order_id: int):
        """Refunds an order."""
        refunds.append(order_id)
        return {"status": "refunded"}

    def solve(toolbox):
        while "error" in toolbox.call("refund_order", {"order_id": 7}):
            pass
        return "Refunded."

    task = LiveTask(id="refund", request="Refund order 7.", check=lambda _, answer: check(refunds, answer))
    suite = LiveSuite("shop", actions=[refund_order], tasks=[task], faults=["rate_limited", "lost_request"])
    return toolmaze.run(suite, agent=solve, out=out)


def test_an_earlier_episodes_writes_never_fail_a_right_agent(tmp_path):
    with pytest.raises(Unfinished, match="Give a setup that resets them"):
        play(lambda refunds, _: refunds == [7], tmp_path)
    results = toolmaze.load(tmp_path).results()
    assert results["outcome"].tolist() == ["answered", "world_error", "world_error"]
    assert results["success"].dropna().tolist() == [1]


def test_a_check_that_sees_no_leftovers_needs_no_setup(tmp_path):
    assert play(lambda _, answer: answer == "Refunded.", tmp_path).results()["success"].tolist() == [1, 1, 1]
