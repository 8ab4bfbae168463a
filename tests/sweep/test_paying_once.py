import itertools
import json

import pytest

from tests.support.loopback import Fail, Say
from tests.support.sweeps import distinct_conversations, verdicts
from toolmaze import sweep
from toolmaze.errors import Unfinished, UserError
from toolmaze.store import RunFolder
from toolmaze.sweep import Config

PRICE = (1000, 2000)


def spent(folder):
    (total,) = RunFolder(folder).spent().values()
    return total


def test_the_calls_paid_for_are_the_distinct_conversations_and_no_verdict_changes(run, server, tmp_path):
    server.latency = 0.02  # so that a task's modes ask while the same request is in flight
    shared = run(out="shared", price=PRICE).results()
    paid = len(server.requests)
    alone = run(out="alone", price=PRICE, share=False).results()

    assert paid == distinct_conversations(tmp_path / "alone") == shared["paid_calls"].sum()
    assert len(server.requests) - paid == alone["paid_calls"].sum() == alone["model_calls"].sum() > paid
    assert verdicts(tmp_path / "shared") == verdicts(tmp_path / "alone")
    assert shared["success"].eq(1).all()
    assert shared["cost_usd"].tolist() == pytest.approx(alone["paid_usd"].tolist())
    assert shared["paid_usd"].sum() == pytest.approx(spent(tmp_path / "shared").usd)
    assert shared["paid_usd"].sum() < shared["cost_usd"].sum()


def test_a_faulted_episode_is_its_clean_twin_until_the_fault_even_if_the_model_never_repeats_itself(
    run, server
):
    acts, samples = server.script, itertools.count()
    server.script = lambda asked: Say(f"Sample {next(samples)}", getattr(acts(asked), "calls", []))
    episodes = list(run().episodes)
    clean = {one.scenario.task_id: one for one in episodes if one.scenario.mode == "P0"}
    faulted = [one for one in episodes if one.scenario.mode != "P0"]
    assert len(faulted) == 8
    for episode in faulted:
        step = next(event.step for event in episode.events if event.fault)
        asked_for_the_faulted_call = 2 * step + 1
        twin = clean[episode.scenario.task_id]
        assert episode.messages[:asked_for_the_faulted_call] == twin.messages[:asked_for_the_faulted_call]


def test_repeats_never_share(run, server):
    run()
    once = len(server.requests)
    assert run(repeats=2).results()["repeat"].value_counts().to_dict() == {0: 10, 1: 10}
    assert len(server.requests) == 2 * once


def test_a_guard_that_changes_nothing_costs_nothing(run, server, scenarios):
    clean = [one for one in scenarios if one.mode == "P0"]
    run(clean)
    paid = len(server.requests)
    assert len(run(clean, guards=["retry"]).results()) == 2 * len(clean)
    assert len(server.requests) == paid


def test_when_a_shared_call_fails_those_that_waited_try_for_themselves(run, server, scenarios, tmp_path):
    acts, failures = server.script, [Fail(500)]
    server.script = lambda asked: failures.pop() if failures else acts(asked)
    with pytest.raises(Unfinished, match="1 of 5 episodes are unscored"):
        run(scenarios[:5], max_retries=0)
    assert run(scenarios[:5]).results()["success"].eq(1).all()
    assert len(server.answered) == distinct_conversations(tmp_path / "run")


@pytest.mark.parametrize(
    ("cap", "field", "limit"), [("max_cost", "usd", 3), ("max_total_tokens", "tokens", 3000)]
)
def test_a_cap_holds_across_resumes_and_a_higher_one_finishes_the_run(
    run, server, tmp_path, cap, field, limit
):
    settings = {"price": PRICE, "concurrency": 1, "preflight": True}
    with pytest.raises(Unfinished, match="higher --max"):
        run(**settings, **{cap: limit})
    calls = len(server.requests)
    lines = (tmp_path / "run/spent.jsonl").read_text().splitlines()
    last = json.loads(lines[-1])["data"]
    last_call = last["usd"] if field == "usd" else last["prompt_tokens"] + last["completion_tokens"]
    assert limit <= getattr(spent(tmp_path / "run"), field) < limit + last_call
    assert spent(tmp_path / "run").calls == calls

    with pytest.raises(Unfinished, match="is reached"):
        run(**settings, **{cap: limit})
    assert len(server.requests) == calls

    assert run(**settings, **{cap: 1000 * limit}).results()["success"].tolist() == [1] * 10
    assert sum(not one.is_preflight for one in server.requests) == distinct_conversations(tmp_path / "run")


def test_a_cap_is_passed_by_no_more_than_the_calls_in_flight(run, server):
    server.latency = 0.05
    with pytest.raises(Unfinished, match="cost cap"):
        run(price=PRICE, max_cost=1e-6, concurrency=3, share=False)
    assert len(server.requests) == 3


def test_a_cap_of_nothing_spends_nothing(run, server):
    with pytest.raises(Unfinished, match="cost cap"):
        run(price=PRICE, max_cost=0, preflight=True)
    assert not server.requests


def test_a_money_cap_that_cannot_be_enforced_is_refused_and_a_token_cap_works(run, server):
    with pytest.raises(UserError, match="price of openai/loopback is unknown"):
        run(max_cost=5)
    assert not server.requests
    server.script = [Say("Done.", usage=None)]
    with pytest.raises(UserError, match="reports no usage"):
        run(max_cost=5, price=PRICE, concurrency=1)
    assert len(server.requests) == 1
    with pytest.raises(Unfinished, match="cap of 10 tokens"):
        run(out="tokens", max_total_tokens=10, concurrency=1)
    assert len(server.requests) == 2


def test_an_unknown_price_stays_unknown(run):
    assert run().results()[["cost_usd", "paid_usd"]].isna().sum().tolist() == [10, 10]


def test_the_dry_run_calls_nothing_writes_nothing_and_foretells_the_run(server, tmp_path):
    model = server.model().model_dump(exclude_unset=True) | {"price": PRICE}
    fields = {
        "suite": "short",
        "tasks_per_level": 1,
        "levels": "C1,C2",
        "models": [model],
        "preflight": False,
    }
    config, out = Config.model_validate(fields | {"guards": ["none", "retry"]}), tmp_path / "run"
    (expected,) = sweep.dry_run(config, out=out).itertuples()
    assert not server.requests and not out.exists()

    results = sweep.run_config(config, out=out).results()
    assert (expected.to_run, expected.calls_alone) == (len(results), results["model_calls"].sum())
    assert expected.calls == len(server.requests)
    assert expected.cost_usd == pytest.approx(spent(out).usd, rel=0.4)  # the server counts tokens its own way
    assert expected.cost_usd == pytest.approx(expected.prompt_tokens / 1e3 + expected.completion_tokens / 500)

    (more,) = sweep.dry_run(config.model_copy(update={"repeats": 2}), out=out).itertuples()
    assert (more.episodes, more.to_run, more.calls) == (2 * len(results), len(results), expected.calls)
