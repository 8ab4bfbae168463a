"""A rate limit slows a run and loses nothing."""

import pytest

from tests.llm.sweeping import outcomes, sweep, tasks
from tests.support.loopback import Fail, Loopback, Say, by_turn, call


class Clock:
    """Stands in for the throttle's, and passes only while the throttle sleeps."""

    def __init__(self, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr("toolmaze.llm.retries.FIRST_WAIT", 1.0)
        monkeypatch.setattr("toolmaze.llm.retries.monotonic", lambda: self.now)
        monkeypatch.setattr("toolmaze.llm.retries.sleep", self._sleep)

    async def _sleep(self, seconds):
        self.now += seconds + 1e-9


def limited(requests, now, says_how_long, script):
    """Takes so many requests in any minute of the clock `now`."""
    taken = []

    def reply(asked):
        if len(taken) >= requests and (wait := taken[-requests] + 60 - now()) > 0:
            return Fail(429, headers={"retry-after-ms": f"{1000 * wait + 1:.0f}"} if says_how_long else {})
        taken.append(now())
        return script(asked)

    return reply


@pytest.mark.parametrize(("says_how_long", "max_retries"), [(True, 0), (False, 6)])
def test_at_20_requests_a_minute_30_episodes_are_all_scored(
    says_how_long, max_retries, tmp_path, monkeypatch
):
    clock = Clock(monkeypatch)
    with Loopback(limited(20, lambda: clock.now, says_how_long, by_turn(call("lookup"), "Done."))) as server:
        sweep(server.model(), tmp_path, repeats=15, max_retries=max_retries)
    assert outcomes(tmp_path) == ["answered"] * 30
    assert 60 == len(server.answered) < len(server.requests) < 100
    assert clock.now >= 120


def arrivals(monkeypatch, tmp_path, script, **settings):
    clock, times = Clock(monkeypatch), []

    def noting(_):
        times.append(clock.now)
        return script[min(len(times), len(script)) - 1]

    with Loopback(noting) as server:
        sweep(server.model(), tmp_path, tasks(), repeats=4, concurrency=1, **settings)
    return times


def test_one_requests_rate_limit_pauses_all(monkeypatch, tmp_path):
    first, *rest = arrivals(monkeypatch, tmp_path, [Fail(429, headers={"Retry-After": "30"}), "Done."])
    assert (first, rest) == (0, [pytest.approx(30)] * 8)


def test_rpm_spaces_every_try(monkeypatch, tmp_path):
    times = arrivals(monkeypatch, tmp_path, [Fail(503), "Done."], rpm=20, preflight=True)
    assert times == pytest.approx([3.05 * place for place in range(11)])


def test_tpm_holds_in_any_minute_by_the_tokens_that_the_server_counts(monkeypatch, tmp_path):
    times = arrivals(monkeypatch, tmp_path, [Say("Done.", usage=(2500, 500))], tpm=10_000)
    assert times == pytest.approx([0] * 3 + [61] * 3 + [122] * 2)
