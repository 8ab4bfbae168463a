"""Every try that may have been billed is booked, and a cap holds."""

import json
import random
import shutil

import pytest

from tests.llm.sweeping import ledger, sweep, sweep_until_stopped, tasks
from tests.support.conversing import converse
from tests.support.loopback import HANG, NAMES, RESET, Fail, Loopback, Raw, Say
from tests.support.sweeps import ON_LOOPBACK
from toolmaze.errors import Unfinished, UserError
from toolmaze.store import RunFolder

GPT_4O = (2.5e-6, 10e-6)
LONG = (900, 15_000)


def cost(tokens, price=GPT_4O):
    return tokens[0] * price[0] + tokens[1] * price[1]


def using(**usage):
    return Say("Done.", body={"usage": {"prompt_tokens": 900, "completion_tokens": 30, **usage}})


@pytest.mark.parametrize(
    ("wire", "failure"),
    [
        ("openai", Say("Half", finish="error", usage=LONG)),
        ("openai", Say(usage=LONG, body={"choices": []})),
        (
            "openai",
            Raw(
                {"error": {"message": "Lost"}, "usage": {"prompt_tokens": 900, "completion_tokens": 15_000}},
                500,
            ),
        ),
        ("openrouter", Say("Half", finish="error", usage=LONG)),
        (
            "responses",
            Say(usage=LONG, body={"status": "failed", "error": {"code": "server_error", "message": "Lost"}}),
        ),
        ("gemini", Say(usage=LONG, finish="MALFORMED_RESPONSE")),
    ],
)
def test_a_failed_try_is_booked_at_its_usage_and_its_retries_stop_at_the_cap(wire, failure, tmp_path):
    with Loopback([failure]) as server, pytest.raises(Unfinished, match="cost cap"):
        sweep(server.model(wire), tmp_path, max_cost=0.2, price="2.5,10", concurrency=1)
    assert len(server.requests) == 2
    assert ledger(tmp_path).usd == pytest.approx(2 * cost(LONG))


@pytest.mark.parametrize("failure", [HANG, RESET, Fail(504), Raw("<html>", content_type="text/html")])
def test_a_failed_try_of_unknown_usage_is_booked_at_its_upper_bound(failure, tmp_path):
    with Loopback([failure]) as server, pytest.raises(Unfinished, match=r"cost cap.*unknown usage"):
        sweep(server.model(name="openai/gpt-4o"), tmp_path, max_cost=0.2, concurrency=1, deadline=0.2)
    spent = ledger(tmp_path)
    assert spent.calls == spent.uncounted_calls == 2
    assert 2 * cost((900, 16_000)) < spent.usd == spent.assumed_usd < 0.4


def test_a_request_that_was_turned_away_is_not_booked(tmp_path):
    with Loopback([Fail(429), Fail(503), Fail(529), Say("Done.", usage=(900, 30))]) as server:
        sweep(server.model(name="openai/gpt-4o"), tmp_path)
    assert (ledger(tmp_path).calls, ledger(tmp_path).usd) == (2, pytest.approx(2 * cost((900, 30))))


def test_a_try_in_flight_is_booked_after_a_stop_and_after_a_kill(tmp_path, monkeypatch):
    def script(asked):
        if len(server.requests) == 1:
            return HANG
        shutil.copytree(tmp_path / "stopped", tmp_path / "killed")  # as a kill would leave it now
        return Fail(401)

    monkeypatch.setattr("toolmaze.sweep.runner.GRACE_SECONDS", 0)
    with Loopback(script) as server:
        model = server.model(name="openai/gpt-4o")
        sweep_until_stopped(model, tmp_path / "stopped")
        for _ in range(2):
            sweep_until_stopped(model, tmp_path / "killed", max_cost=0)
    assert [ledger(tmp_path / name).uncounted_calls for name in ("stopped", "killed")] == [1, 2]
    assert ledger(tmp_path / "killed").usd > 2 * cost((0, 16_000))


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.025, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.525),
        ({"cost": 0.025, "cost_details": {"upstream_inference_cost": 0.5}}, 0.525),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"cost": {"total_cost": 0.5}}, 0.5),
    ],
)
@pytest.mark.parametrize("price", [None, "0,0"])
def test_a_reported_charge_is_booked_whole_beats_a_price_and_needs_none(usage, usd, price, tmp_path):
    with Loopback([using(**usage)]) as server, pytest.raises(Unfinished, match="cost cap"):
        sweep(server.model("openrouter"), tmp_path, max_cost=0.1, price=price, concurrency=1)
    assert (len(server.requests), ledger(tmp_path).usd) == (1, pytest.approx(usd))
    assert [episode.usage.cost_usd for episode in RunFolder(tmp_path).episodes()] == [pytest.approx(usd)]


def test_without_a_price_a_lost_try_is_bounded_by_earlier_charges_or_the_cap_is_refused(tmp_path):
    with Loopback([using(cost=cost((900, 30))), RESET, using(cost=0)]) as server:
        sweep(server.model("openrouter"), tmp_path / "bounded", max_cost=5, concurrency=1)
    assert ledger(tmp_path / "bounded").assumed_usd > cost((900, 16_000))
    with Loopback([RESET]) as server, pytest.raises(UserError, match="--price"):
        sweep(server.model("openrouter"), tmp_path / "refused", max_cost=5, concurrency=1)
    assert len(server.requests) == 1


GEMINI_THOUGHT = {"promptTokenCount": 900, "candidatesTokenCount": 30, "totalTokenCount": 2930}


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        ("openai", using(total_tokens=2930)),
        ("openai", using(total_tokens=930, completion_tokens_details={"reasoning_tokens": 2000})),
        ("openai", using(total_tokens=2930, completion_tokens_details={"reasoning_tokens": 2000})),
        ("openai", using(reasoning_tokens=2000)),
        (
            "openai",
            using(
                completion_tokens=2030,
                total_tokens=2930,
                completion_tokens_details={"reasoning_tokens": 2000},
            ),
        ),
        ("gemini", Say("Done.", body={"usageMetadata": GEMINI_THOUGHT | {"thoughtsTokenCount": 2000}})),
    ],
)
def test_hidden_reasoning_is_counted_once(wire, reply):
    name, price = {"openai": ("openai/gpt-4o", GPT_4O), "gemini": (NAMES["gemini"], (0.3e-6, 2.5e-6))}[wire]
    usage = converse([reply], wire, name=name)[0].usage
    assert (usage.completion_tokens, usage.cost_usd) == (2030, pytest.approx(cost((900, 2030), price)))


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        *(("openai", using(completion_tokens=count)) for count in (-1, None, "many", 1e30)),
        ("openai", using(prompt_tokens=-1)),
        ("openai", Say("Done.", body={"usage": {"prompt_tokens": 900, "total_tokens": 900}})),
        ("openai", using(completion_tokens=-1, cost=-1)),
        ("openai", Say("Done.", usage=(0, 0))),
        ("anthropic", Say("Done.", usage=(900, -1))),
        ("bedrock", Say("Done.", usage=(-1, -1))),
    ],
)
def test_senseless_usage_is_unknown_in_the_episode_and_bounded_in_the_ledger(wire, reply, tmp_path):
    with Loopback([reply]) as server:
        (episode,) = sweep(server.model(wire), tmp_path, tasks(1), price="2.5,10").episodes()
    assert (episode.outcome, episode.usage.cost_usd) == ("answered", None)
    assert ledger(tmp_path).assumed_usd > cost((900, 30))


def test_a_price_given_or_corrected_later_reaches_the_ledger_the_episodes_and_the_cap(tmp_path):
    def costs():
        usages = [episode.usage for episode in RunFolder(tmp_path).episodes()]
        return [
            sum(one.cost_usd for one in usages),
            sum(one.paid_usd for one in usages),
            ledger(tmp_path).usd,
        ]

    twins = tasks(1, "P0,P1")
    with Loopback([Say("Done.", usage=(1000, 100))]) as server:
        sweep(server.model(), tmp_path, twins)
        assert ledger(tmp_path).unpriced_calls == 1
        for price, usd in [("1000,10000", 2), ("1000,1000", 1.1), ("1000,1000", 1.1)]:
            sweep(server.model(), tmp_path, twins, price=price)
            assert costs() == pytest.approx([2 * usd, usd, usd])
        assert (ledger(tmp_path).calls, ledger(tmp_path).unpriced_calls) == (1, 0)
        with pytest.raises(Unfinished, match=r"\$3.0000 is spent"):
            sweep(server.model(), tmp_path, twins, repeats=2, price="2000,10000", max_cost=2.5)
    assert len(server.requests) == 1


def test_a_later_price_leaves_a_reported_charge_and_another_server_alone(tmp_path):
    with Loopback([using(cost=0.5)]) as charging, Loopback([using()]) as other:
        sweep(other.model(), tmp_path, tasks(1), price="1000,0")
        sweep(charging.model(temperature=0.5), tmp_path, tasks(1))
        sweep(charging.model(temperature=0.5), tmp_path, tasks(1), price="1,1")
    assert ledger(tmp_path).usd == pytest.approx(0.9 + 0.5)


def test_tries_that_fail_on_dask_workers_reach_the_ledger(tmp_path):
    distributed = pytest.importorskip("distributed")
    script = [Fail(429, headers={"retry-after-ms": "1"}), Say("Half", finish="error", usage=LONG)]
    with (
        distributed.LocalCluster(n_workers=2, processes=False, silence_logs=50, **ON_LOOPBACK) as cluster,
        Loopback(script) as server,
        pytest.raises(Unfinished, match="cost cap"),
    ):
        settings = {"scheduler": cluster.scheduler_address, "max_cost": 0.2, "concurrency": 1}
        sweep(server.model(name="openai/gpt-4o"), tmp_path, **settings)
    assert (len(server.requests), ledger(tmp_path).usd) == (3, pytest.approx(2 * cost(LONG)))


def test_who_answered_is_saved(tmp_path):
    script = [
        Say("Done.", body={"model": f"model-{day}", "provider": "Host\x1b[2J"}) for day in ("0601", "0915")
    ]
    with Loopback(script) as server:
        folder = sweep(server.model("openrouter"), tmp_path / "routed", concurrency=1)
    served = {"snapshots": ["model-0601", "model-0915"], "hosts": ["Host"]}
    assert folder.manifest.served == {NAMES["openrouter"]: served}
    with Loopback([Say("Done.", body={"modelVersion": "flash-001"})]) as server:
        folder = sweep(server.model("gemini"), tmp_path / "direct")
    assert folder.manifest.served == {NAMES["gemini"]: {"snapshots": ["flash-001"]}}


class Biller:
    """A provider that fails in every way, and keeps its own bill."""

    MAX_TOKENS = 2000

    def __init__(self, seed, wire):
        self.usd, self.dearest_call = 0.0, 0.0
        self._random, self._wire = random.Random(seed), wire

    def __call__(self, asked):
        tokens = len(json.dumps(asked.body)) // 4, self._random.randrange(31, self.MAX_TOKENS - 1)
        says = {"calls": [("lookup", {"n": asked.turn})]} if asked.turn < 3 else {"text": "Done."}

        def with_usage(**usage):
            return Say(**says, body={"usage": {"prompt_tokens": tokens[0], "completion_tokens": 30} | usage})

        free = [Fail(429, headers={"retry-after-ms": "1"}), Fail(503), Fail(403, "Your input was flagged")]
        billed = [
            *[Say(**says, usage=tokens)] * 8,
            Say(**says, usage=(tokens[0], -1)),
            Say(usage=tokens, finish="refusal" if self._wire != "gemini" else "SAFETY"),
            Fail(400, "Failed to call a function", "tool_use_failed"),
            *(Fail(500), Fail(504), RESET, HANG, Raw('{"choices": [')),
        ]
        if self._wire in ("openai", "openrouter"):
            billed += [
                Say("Half", finish="error", usage=tokens),
                with_usage(total_tokens=sum(tokens)),
                with_usage(completion_tokens=None),
                with_usage(cost=0, is_byok=True, cost_details={"upstream_inference_cost": cost(tokens)}),
            ]
        item = self._random.choice(free + billed) if self.usd else billed[0]
        if item not in free:
            self.usd += cost(tokens)
            self.dearest_call = max(self.dearest_call, cost(tokens))
        return item


@pytest.mark.parametrize(("seed", "wire"), list(enumerate(NAMES)))
def test_the_ledger_is_never_below_the_bill_nor_the_bill_past_the_cap_by_more_than_the_calls_in_flight(
    seed, wire, tmp_path
):
    biller, concurrency = Biller(seed, wire), 1 + seed % 4
    settings = {"price": "2.5,10", "concurrency": concurrency, "deadline": 0.5, "keep_going": True}
    with Loopback(biller) as server:
        model = server.model(wire, max_tokens=Biller.MAX_TOKENS)
        for cap in (0.1, 0.4):
            with pytest.raises(Unfinished, match="cost cap"):
                sweep(model, tmp_path, repeats=30, max_cost=cap, **settings)
            assert biller.usd <= ledger(tmp_path).usd + 1e-9
            assert biller.usd <= cap + concurrency * biller.dearest_call
    assert biller.usd > 0
