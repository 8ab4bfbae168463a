import itertools
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

import toolmaze
from tests.support.suites import suite
from toolmaze.families.maze import Task
from toolmaze.families.maze.corpus import load_corpus
from toolmaze.families.maze.drafts import ToolGraph
from toolmaze.records import content_id


@pytest.fixture(scope="module")
def paper():
    return toolmaze.generate("paper")


def tasks_of(scenarios, level=None):
    return [Task.of(one) for one in scenarios if one.mode == "P0" and level in (None, one.level)]


def test_the_corpus_is_at_least_the_papers_size():
    corpus = load_corpus()
    shapes = Counter(group.shape for group in ToolGraph(corpus).groups)
    assert len(corpus.tools) >= 270
    assert {tool.role for tool in corpus.tools.values()} == {"source", "processor", "action"}
    assert len({tool.domain for tool in corpus.tools.values()}) == 6
    assert shapes["1-to-1"] >= 44
    assert shapes["1-to-N"] >= 26
    assert shapes["N-to-N"] >= 56
    assert len({tool.description for tool in corpus.tools.values()}) == len(corpus.tools)
    assert not any(re.search(r"_(backup|alt|v?\d+)$", name) for name in corpus.tools)


def test_the_paper_suite_has_100_tasks_a_level_in_five_modes(paper):
    assert len(paper) == len({one.id for one in paper}) == 2000
    assert set(Counter((one.level, one.mode) for one in paper).values()) == {100}
    assert content_id([one.id for one in paper]) == "aec2e977c08de5384428e984"


@pytest.mark.parametrize(
    ("level", "calls", "span", "routes"),
    [("C1", 5.3, (5, 7), 1), ("C2", 5.8, (5, 9), 2), ("C3", 6.7, (6, 10), 2), ("C4", 11.0, (8, 15), 6)],
)
def test_each_level_has_the_papers_shape(paper, level, calls, span, routes):
    tasks = tasks_of(paper, level)
    lengths = [len(route) for task in tasks for route in task.routes]
    assert mean(lengths) == pytest.approx(calls, rel=0.07)
    assert span[0] <= min(lengths) <= max(lengths) <= span[1]
    assert mean(len(task.routes) for task in tasks) == pytest.approx(routes, rel=0.1)
    pairs = itertools.combinations([set(task.nodes) for task in tasks], 2)
    assert mean(len(one & other) / len(one | other) for one, other in pairs) <= 0.08


def test_the_suite_spreads_over_tools_domains_and_faults(paper):
    tasks = tasks_of(paper)
    assert len({name for task in tasks for name in task.nodes}) >= 0.9 * len(load_corpus().tools)
    assert mean(len({tool.domain for tool in task.tools.values()}) > 1 for task in tasks) > 0.7
    kinds = {
        mode: {f.kind for one in paper if one.mode == mode for f in one.faults} for mode in ("P1", "P2", "P3")
    }
    assert (len(kinds["P1"]), len(kinds["P2"]), len(kinds["P3"])) == (6, 4, 9)


def test_every_step_is_needed_and_no_group_is_first_or_last(paper):
    for task in tasks_of(paper):
        assert not task.stages[0].is_group
        assert task.tools[task.stages[-1].name].role == "action"
        for route in task.routes:
            taken = {name for node in route for name in node.takes}
            assert all(task.tools[node.tool].gives in taken for node in route[:-1])


def test_no_request_names_a_tool(paper):
    assert not any(name in one.request for one in paper for name in one.tool_names)


def test_victims_are_the_same_in_all_modes_and_spread_along_a_chain(paper):
    places = Counter()
    for start in range(0, len(paper), 5):
        clean, *faulted = paper[start : start + 5]
        assert not clean.faults
        assert len({tuple(fault.node for fault in one.faults) for one in faulted}) == 1
        assert [f.model_copy(update={"permanent": True}) for f in faulted[2].faults] == list(
            faulted[3].faults
        )
        if clean.level == "C1" and len(clean.tools) == 5:
            places[list(Task.of(clean).nodes).index(faulted[0].faults[0].node)] += 1
    assert sorted(places) == [0, 1, 2, 3]
    assert max(places.values()) < 2.5 * min(places.values())


def test_short_tasks_are_short():
    for level, longest in {"C1": 4, "C2": 4, "C3": 4, "C4": 6}.items():
        assert all(
            2 <= len(route) <= longest for t in tasks_of(suite("short", 0, 25), level) for route in t.routes
        )


def test_a_larger_selection_extends_a_smaller_and_another_seed_differs(paper):
    assert list(suite(levels="C3", modes="P4")) == [s for s in paper if (s.level, s.mode) == ("C3", "P4")][:4]
    assert not {one.request for one in suite(seed=41, tasks_per_level=2)} & {one.request for one in suite()}
    assert len(suite("short", 0, 30, levels="C1", modes="P0")) == 30


def test_distractors_add_tools_and_leave_the_task_alone():
    for plain, crowded in zip(suite(tasks_per_level=2), suite(tasks_per_level=2, distractors=5), strict=True):
        assert (crowded.request, crowded.faults) == (plain.request, plain.faults)
        assert len(set(crowded.tool_names) - set(plain.tool_names)) == 5
        assert crowded.suite == "paper+distractors=5"


def test_route_length_and_groups_are_as_asked():
    assert {min(map(len, t.routes)) for t in tasks_of(suite(tasks_per_level=2, route_length=9))} == {9}
    assert {len(t.routes) for t in tasks_of(suite(tasks_per_level=2, groups=3, levels="C4"))} == {8}


def test_importing_the_families_loads_nothing_that_only_generates():
    code = "import sys, toolmaze.families.hard; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "toolmaze.families.maze" in loaded.split()
    assert not re.search(r"families\.\w+\.(generator|corpus|checks|rewording)", loaded)


def test_a_task_is_made_only_when_it_is_asked_for():
    """The library's tools make no C3 task, which therefore must not have been tried yet."""
    library = Path(__file__).parents[1] / "samples" / "corpus-1.yaml"
    selection = toolmaze.Selection(suite="short", corpus=library, replace_corpus=True, tasks_per_level=1)
    scenarios = selection.scenarios()
    assert [one.level for one in itertools.islice(scenarios, 10)] == ["C1"] * 5 + ["C2"] * 5
    with pytest.raises(toolmaze.UserError, match="No C3 task"):
        next(scenarios)
