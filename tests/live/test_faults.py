"""Faults on results of any shape."""

import pytest

import toolmaze
from toolmaze import LiveSuite, LiveTask
from toolmaze.records import Trial, seeded


def _value(rng, depth=0):
    kind = rng.randrange(3 if depth < 3 else 1)
    if kind == 0:
        return rng.choice([None, True, 0, 7, -2.5, "", "A-09", "2027-03-01T10:00", "a.b", "é"])
    inner = [_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return inner if kind == 1 else dict(zip(["id", "a.b", "0"], inner, strict=False))


def faulted(suite, agent):
    """The episodes of the faults that apply, by kind."""

    def play(trial):
        with toolmaze.Environment(trial) as env:
            return env.finish(agent(env))

    control, *others = toolmaze.generate(suite)
    clean = play(Trial(scenario=control))
    trials = (Trial(scenario=one, aimed=suite.aim(one, clean), clean=suite.recall(clean)) for one in others)
    return {trial.scenario.variant: play(trial) for trial in trials if trial.aimed}


@pytest.mark.parametrize("seed", range(10))
def test_every_fault_that_is_played_is_met_and_changes_what_the_agent_sees(seed):
    rng = seeded(seed)
    results = [_value(rng) for _ in range(3)]

    def setup():
        left = iter(results)
        return {"get": lambda number: next(left)}

    def agent(env):
        for number in (7, 8, 7):
            env.call("get", {"number": number})
        return "It is 7."

    episodes = faulted(LiveSuite("any", setup, reads=["get"], tasks=[LiveTask("a", "Get.")]), agent)
    assert {"timeout", "outage"} <= episodes.keys()
    assert not {"lost_ack", "lost_request"} & episodes.keys()
    for episode in episodes.values():
        hit = next(event for event in episode.events if event.fault)
        assert hit.shown != hit.result


def test_a_fault_goes_where_it_matters():
    tools = {
        "weather": lambda: {"degrees": 3},
        "quote": lambda: {"tax": 2, "price": 40},
        "pay": lambda amount: "ok",
    }

    def agent(env):
        env.call("weather")
        env.call("pay", {"amount": env.call("quote").get("price")})
        env.call("weather")
        return "Paid."

    for task in "abcde":
        suite = LiveSuite("any", lambda: tools, reads=["weather", "quote"], tasks=[LiveTask(task, "Pay.")])
        faults = {kind: episode.trial.faults[0] for kind, episode in faulted(suite, agent).items()}
        assert {fault.node for fault in faults.values()} == {"quote", "pay"}
        assert faults["impossible_value"].field == "price"
