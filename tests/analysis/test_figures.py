"""Figures show the tables' numbers, and say so when there are none."""

import matplotlib
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.text import Text

from tests.support.simulated import RATES, results, rows
from toolmaze import analysis
from toolmaze.analysis import figures, published

ODD_NAME = r"local/some-publisher/a-very-long-model-name-that-goes-on-$\unknown{$-and-on-Instruct"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # matplotlib warns when a layout collapses


@pytest.fixture(scope="module")
def run():
    smol = "local/HuggingFaceTB/SmolLM2-{}-Instruct"
    return results(
        rows(smol.format("135M"), (0,) * 5, hits=0, recovered=0, recovery_cost=None),
        rows(smol.format("360M"), np.array(RATES) / 2),
        rows(smol.format("1.7B")),
        rows(ODD_NAME),
        rows(ODD_NAME, seed=1, guards="monitor+second-source+recover"),
        rows("oracle", (1,) * 5, player="reference", tool_format=None),
    )


def points(axes):
    return [
        tuple(xy)
        for drawn in axes.collections
        if isinstance(drawn, PathCollection)
        for xy in drawn.get_offsets()
    ]


def words(figure):
    figure.draw_without_rendering()
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_the_leaderboard_marks_scripted_agents_and_undefined_rates(run):
    summary = analysis.summarize(run)
    figure = figures.leaderboard(summary)
    assert [x for x, _ in points(figure.axes[1])] == analysis.leaderboard(summary)["tsr"].tolist()
    assert "not a model" in words(figure)
    assert [text.get_text() for text in figure.axes[2].texts].count("n/a") == 1


@pytest.mark.parametrize(
    ("draw", "by", "places"),
    [
        (figures.by_mode, "mode", ["P0", "P1", "P2", "P3", "P4"]),
        (figures.by_level, "level", ["C1", "C2", "C3", "C4"]),
    ],
)
def test_bars_are_the_tables_rates(draw, by, places, run):
    summary = analysis.summarize(run[run["model"].str.contains("1.7B|360M")])
    heights = [[bar.get_height() for bar in axes.patches] for axes in draw(summary).axes]
    assert heights == analysis.wide(summary, by=by)[places].to_numpy().tolist()


def test_an_undefined_rate_is_not_drawn_as_zero(run):
    figure = figures.by_mode(analysis.summarize(run[run["model"].str.contains("1.7B|135M")]), "prr")
    assert words(figure).count("n/a") == 4


def test_differences_are_the_tables(run):
    guards, gap = analysis.guard_effects(run), analysis.gap(run)
    gain = guards.set_index("mode").loc["faulted", "difference"]
    for figure, panel in ((figures.guard_effects(guards), 1), (figures.differences(guards), 5)):
        assert points(figure.axes[panel]) == [(gain, 0)]
        assert "Cannot tell" in words(figure)
    assert sorted(x for x, _ in points(figures.gap(gap).axes[3])) == sorted(
        gap.query("faults == 'overall'")["difference"]
    )


def test_our_points_and_the_published_ones_never_share_a_line(run):
    figure = figures.scale(analysis.scale_run(run), published.scaling())
    spans = [
        (line.get_xdata().min().round(2), line.get_xdata().max().round(2)) for line in figure.axes[0].lines
    ]
    assert spans == [(0.13, 1.71), (27, 862)]
    assert len(points(figure.axes[0])) == 3 + 6
    assert all(part in words(figure) for part in ("Measured here", "Published", "inferred"))


def test_a_figure_is_saved_three_ways_and_leaves_no_trace(tmp_path):
    before = dict(matplotlib.rcParams.copy().find_all("axes|font|text"))
    figure = figures.leave_one_out(published.scaling())
    svg, pdf, png = (path.read_bytes() for path in figures.save(figure, tmp_path / "out" / "fit-3.66"))
    assert b"<svg" in svg and pdf.startswith(b"%PDF") and png.startswith(b"\x89PNG")
    assert b"unbounded" in svg
    assert dict(matplotlib.rcParams.find_all("axes|font|text")) == before


def test_with_nothing_to_draw_a_figure_says_why():
    run = results()
    summary = analysis.summarize(run)
    drawn = [
        *(draw(summary) for draw in (figures.leaderboard, figures.by_mode, figures.by_level)),
        figures.gap(analysis.gap(run)),
        figures.differences(analysis.compare(run)),
        figures.guard_effects(analysis.guard_effects(run)),
        figures.pass_k(analysis.pass_k_table(run)),
        figures.scale(analysis.scale_run(run)),
    ]
    assert all(figure.axes[0].texts[0].get_text().startswith("Nothing to draw") for figure in drawn)
