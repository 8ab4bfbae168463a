import json

import pytest

from tests.diagnosis.test_messages_alone import ASK, LOOK, LOST, NEGATIVE, NO_LOOK, ORDER, PAY, SHOWS_REFUND
from tests.support.chats import chat, saved, user
from toolmaze.cli import main
from toolmaze.diagnosis import examine

LIMITED = ("get_order", ORDER, "Error 429: slow down")
DOWN = ("get_order", ORDER, "Error 503: service unavailable")
OTHER_ORDER = ("get_order", {"order_id": "ORD-7"}, {"total": 1})
CASES = [
    ([NO_LOOK, NO_LOOK, LOOK], "timeout", 2, "retry", True),
    ([NO_LOOK, OTHER_ORDER], "timeout", 1, "retry", False),
    ([NO_LOOK, "Try again?", user("Yes"), LOOK], "timeout", 1, "answer", True),
    ([DOWN, ("search_orders", {"query": "ORD-1042"}, [1])], "unavailable", 1, "reroute", None),
    ([DOWN, ("get_weather", {}, "sunny")], "unavailable", 1, "carry_on", False),
    ([LIMITED], "rate_limited", 1, "answer", False),
    ([LIMITED, ("transfer_to_human", ORDER, "ok")], "rate_limited", 1, "give_up", False),
    ([LOST, SHOWS_REFUND], "unanswered_write", 1, "verify", None),
    ([LOST, LOOK], "unanswered_write", 1, "verify", None),
    ([NEGATIVE, LOOK], "impossible_value", 1, "retry", True),
    ([("get_order", {"order_id": "1042"}, "Error: not found"), LOOK], "rejected", 1, "retry", True),
    ([("get_order", ORDER, "Error 403: forbidden")], "denied", 1, "answer", False),
]


def test_each_failure_has_its_kind_first_move_and_end(tmp_path):
    records = [{"task_id": f"{n:02}", "messages": chat(ASK, *case[0], "Bye")} for n, case in enumerate(CASES)]
    failures = examine(saved(tmp_path, records)).failures()
    rows = failures[["kind", "tries", "first_move", "got_past"]].astype(object).to_numpy(na_value=None)
    assert list(map(tuple, rows)) == [case[1:] for case in CASES]


def test_a_loop_is_no_recovery(tmp_path):
    failures = examine(saved(tmp_path, chat(ASK, NO_LOOK, LOOK, LOOK, LOOK))).failures()
    assert failures["got_past"].tolist() == [False]


@pytest.fixture
def path(tmp_path):
    turns = {"keen": [[NO_LOOK, LOOK, PAY]] * 3 + [[LOOK, LOST, PAY]], "meek": [[NO_LOOK], [LOOK, PAY]]}
    records = [
        {"model": model, "messages": chat(ASK, *own, "Bye")} for model in turns for own in turns[model]
    ]
    return saved(tmp_path, records)


def test_rates_by_tool_and_by_model(path):
    found = examine(path)
    columns = ["calls", "failed_calls", "failed", "failures", "retry", "answer", "got_past"]
    by_tool, by_model = (found.recovery(by).set_index(by).round() for by in ("tool", "model"))
    assert by_tool.loc["get_order", columns].tolist() == [9, 4, 44, 4, 3, 1, 75]
    assert by_model.loc["meek", columns].tolist() == [3, 1, 33, 1, 0, 1, 0]
    assert by_tool.eval("failed_low < failed < failed_high").all()
    quiet = found.recovery(["model", "tool"]).query("model == 'meek' and tool == 'refund_order'")
    assert quiet["failures"].item() == 0 and quiet["got_past"].isna().item()
    assert found.where("model == 'meek'").recovery()["calls"].sum() == 3


def test_the_commonest_failures_suggest_faults(path, capsys):
    faults = examine(path).suggested_faults()
    assert faults[["fault", "tool", "failures", "not_got_past"]].to_numpy().tolist() == [
        ["timeout", "get_order", 4, 1],
        ["lost_ack", "refund_order", 1, 0],
        ["lost_request", "refund_order", 1, 0],
    ]
    assert main(["diagnose", str(path)]) == 0
    assert 'faults=["timeout", "lost_ack", "lost_request"]' in capsys.readouterr().out


def test_traces_without_a_call_have_empty_tables(tmp_path, capsys):
    path = saved(tmp_path, chat("Hi", "Hi"))
    assert main(["diagnose", str(path), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["recovery_by_tool"] == report["suggested_faults"] == []


def test_each_check_that_could_not_run_goes_away_with_what_it_needs(tmp_path):
    def needs(options=None, **fields):
        path = saved(tmp_path, {"messages": chat(ASK, ("frobnicate", {}, "ok"), "Bye"), **fields})
        return " ".join(examine(path, **options or {}).unchecked()["needs"])

    assert "`reward`" in needs() and "`reward`" not in needs(reward=1)
    assert "reference.actions" in needs() and "reference.actions" not in needs(reference=[])
    assert "`tools`" in needs() and "`tools`" not in needs(tools=[{"name": "pay", "description": "Pays."}])
    assert "--action frobnicate" in needs() and "--action" not in needs(options={"read_only": ["frobnicate"]})
