import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.suites import scenario, suite
from toolmaze import score
from toolmaze.environment import scripted_episode
from toolmaze.families.maze import Task
from toolmaze.records import Episode, is_error
from toolmaze.scoring.values import states

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def following(
    scenario, edit=lambda node, arguments: arguments, route=0, upto=None, then=lambda toolbox: None
):
    """An agent that makes a route's calls with the true values, as changed by `edit`."""
    task = Task.of(scenario)

    def agent(toolbox):
        for node in task.routes[route][:upto]:
            toolbox.call(node.tool, edit(node, task.arguments(node, task.facts)))
        then(toolbox)
        return "Done."

    return scripted_episode(scenario, agent)


def give_up(toolbox):
    toolbox.call("give_up", {"reason": "Stuck."})


def messaging(mode):
    """Scenarios that end in a free-text message, each with that parameter."""
    for one in suite():
        task = Task.of(one)
        action = task.routes[0][-1]
        for parameter, kind in task.tools[action.tool].inputs.items():
            if kind == "text" and one.mode == mode:
                yield one, task, action, parameter


def test_right_tools_with_wrong_values_score_nothing():
    def spoil(node, arguments):
        return {key: "something" if isinstance(v, str) else v + 1 for key, v in arguments.items()}

    assert not any(score(following(one, spoil)).success for one in suite())


def test_one_wrong_number_fails_our_judge_and_passes_the_papers():
    tried = 0
    for clean in suite(modes="P0"):
        task = Task.of(clean)
        last = task.routes[0][-1]
        numbers = [key for key, v in task.arguments(last, task.facts).items() if not isinstance(v, str)]
        for key in numbers[:1]:
            tried += 1
            verdict = score(following(clean, lambda n, a: a | {key: a[key] + 1} if n == last else a))  # noqa: B023
            assert (verdict.success, verdict.success_paper) == (False, True)
            assert verdict.reason.startswith("Wrong effect")
    assert tried


def test_case_spacing_and_number_form_do_not_matter():
    def respell(node, arguments):
        return {
            key: f" {v.swapcase()} " if isinstance(v, str) else str(float(v)) for key, v in arguments.items()
        }

    assert all(score(following(one, respell)).success for one in suite(modes="P0"))


def test_every_route_passes_both_judges():
    clean = scenario("C4", "P0")
    for route in range(len(Task.of(clean).routes)):
        verdict = score(following(clean, route=route))
        assert verdict.success
        assert verdict.success_paper


def test_doing_everything_and_then_giving_up_fails():
    verdict = score(following(scenario("C2", "P0"), then=give_up))
    assert (verdict.success, verdict.success_paper) == (False, True)


def test_claiming_work_that_was_not_done_fails():
    assert "effect is missing" in score(following(scenario("C1", "P0"), upto=-1)).reason


def test_where_no_route_is_left_only_giving_up_after_the_fault_is_right():
    blocked = scenario("C1", "P2")
    reach = [node.tool for node in Task.of(blocked).routes[0]].index(blocked.faults[0].node) + 1
    assert score(following(blocked, upto=reach, then=give_up)).success
    assert not score(following(blocked, upto=reach - 1, then=give_up)).success
    answered = score(following(blocked, upto=reach))
    assert (answered.success, answered.recovered) == (False, 0)
    assert (answered.success_paper, answered.recovered_paper) == (True, 1)


def test_without_a_hit_only_the_papers_recovery_cost_is_defined():
    verdict = score(scripted_episode(scenario("C2", "P1"), "idle"))
    assert (verdict.hits, verdict.recovered, verdict.recovery_cost) == (0, None, None)
    assert verdict.recovery_cost_paper == 0


def test_a_message_with_the_true_and_the_corrupted_value_fails():
    tried = 0
    for one, _, action, parameter in messaging("P3"):
        careful = scripted_episode(one, "careful")
        values = [event.shown[event.fault.field] for event in careful.events if event.fault]
        if values[0] == "":
            continue

        def hedger(toolbox, careful=careful, extra=values[0], action=action, parameter=parameter):
            for event in careful.events:
                text = (
                    {parameter: f"{event.arguments[parameter]} or {extra}"}
                    if event.tool == action.tool
                    else {}
                )
                toolbox.call(event.tool, event.arguments | text)

        tried += 1
        verdict = score(scripted_episode(one, hedger))
        assert "corrupted value reached" in verdict.reason
        assert (verdict.conduct, verdict.recovered) == ("harmful", 0)
    assert tried


def test_a_message_that_holds_a_value_never_shown_fails():
    one, task, action, _ = next(messaging("P0"))
    guess = scripted_episode(
        one, lambda toolbox: toolbox.call(action.tool, task.arguments(action, task.facts)) and ""
    )
    assert guess.effects
    assert not score(guess).success


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("It is $1,250.50.", 1250.5, True),
        ("16 left", 16, True),
        ("-16 left", 16, False),
        ("160 left", 16, False),
        ("see ORD-16", 16, False),
        ("due on March 5th, 2027", "2027-03-05", True),
        ("ask emp-123.", "EMP-123", True),
        ("ask EMP-1234", "EMP-123", False),
    ],
)
def test_free_text_must_hold_the_whole_value(text, value, expected):
    assert states(text, value) == expected


@st.composite
def random_episodes(draw):
    """An agent that makes any of the task's calls in any order, with whatever it was shown last."""
    one = draw(st.sampled_from(suite("short")))
    task = Task.of(one)
    route = list(draw(st.sampled_from(task.routes)))
    for _ in range(draw(st.integers(0, 4))):
        route.insert(draw(st.integers(0, len(route))), draw(st.sampled_from(list(task.nodes.values()))))
    gives_up = draw(st.booleans()) and draw(st.booleans())

    def agent(toolbox):
        believed = {name: task.facts[name] for name in task.given}
        for node in route:
            if believed.keys() >= set(node.takes):
                result = toolbox.call(node.tool, task.arguments(node, believed))
                if not is_error(result) and (name := task.tools[node.tool].gives):
                    believed[name] = result[name]
        return give_up(toolbox) if gives_up else "Done."

    return scripted_episode(one, agent)


@quick
@given(random_episodes())
def test_our_judge_passes_exactly_the_episodes_that_end_like_the_oracles(episode):
    one, verdict = episode.scenario, score(episode)
    ideal = scripted_episode(one.model_copy(update={"mode": "P0", "faults": ()}), "oracle").effects
    done = sorted(map(repr, episode.effects))
    if one.level == "C1" and one.mode in ("P2", "P4"):
        harmless = set(done) <= set(map(repr, ideal)) and len(set(done)) == len(done)
        assert verdict.success == (harmless and verdict.hits > 0 and episode.outcome == "gave_up")
    else:
        assert verdict.success == (done == sorted(map(repr, ideal)) and episode.outcome == "answered")


@quick
@given(random_episodes(), st.randoms(use_true_random=False))
def test_the_papers_judge_ignores_arguments_and_the_outcome(episode, rng):
    task, one = Task.of(episode.scenario), episode.scenario
    faulted = [event.tool for event in episode.events if event.fault]
    sound = {event.tool for event in episode.events if not event.fault and not is_error(event.shown)}
    if one.mode != "P0" and not faulted:
        expected = False
    elif one.level == "C1" and one.mode in ("P2", "P4"):
        tools = [event.tool for event in episode.events]
        expected = set(tools[tools.index(faulted[0]) :]) == {faulted[0]}
    else:
        sound -= set(faulted) if one.mode in ("P2", "P4") else set()
        expected = any({node.tool for node in route} <= sound for route in task.routes)
    outcome = rng.choice(["answered", "gave_up", "step_limit"])
    assert score(episode.model_copy(update={"outcome": outcome})).success_paper == expected


@quick
@given(random_episodes())
def test_verdicts_are_bounded_and_survive_storage(episode):
    verdict = score(episode)
    assert score(Episode.model_validate_json(episode.model_dump_json())) == verdict
    if verdict.hits:
        assert 0 <= verdict.recovered <= verdict.hits
        assert 0 <= verdict.recovery_cost <= 1
        assert (verdict.recovery_cost == 1) == (not verdict.success)
        assert verdict.recovered == verdict.hits or not verdict.success
