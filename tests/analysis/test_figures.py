"""Figures show the tables' numbers, and say so when there are none."""

from itertools import combinations

import matplotlib
import numpy as np
import pytest
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.text import Text

from tests.support.simulated import RATES, results, rows
from toolmaze import UserError, analysis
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
    """The estimates that seaborn drew, from the top down."""
    marks = [xy for line in axes.lines if line.get_linestyle() == "None" for xy in line.get_xydata()]
    return [x for x, _ in sorted(marks, key=lambda xy: xy[1]) if not np.isnan(x)]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_the_leaderboard_marks_scripted_agents_and_undefined_rates(run):
    summary = analysis.summarize(run)
    figure = figures.leaderboard(summary)
    assert points(figure.axes[1]) == analysis.leaderboard(summary)["tsr"].tolist()
    assert "oracle (scripted)" in words(figure)
    assert [text.get_text() for text in figure.axes[2].texts].count("n/a") == 1


@pytest.mark.parametrize(
    ("draw", "by", "places"),
    [
        (figures.by_mode, "mode", ["P0", "P1", "P2", "P3", "P4"]),
        (figures.by_level, "level", ["C1", "C2", "C3", "C4"]),
    ],
)
def test_points_are_the_tables_rates(draw, by, places, run):
    summary = analysis.summarize(run[run["model"].str.contains("1.7B|360M")])
    assert points(draw(summary).axes[0]) == list(analysis.wide(summary, by=by)[places].to_numpy().flat)


def test_an_undefined_rate_is_not_drawn_as_zero(run):
    figure = figures.by_mode(analysis.summarize(run[run["model"].str.contains("1.7B|135M")]), "prr")
    assert words(figure).count("n/a") == 1
    assert len(points(figure.axes[0])) == 4


def test_differences_are_the_tables(run):
    guards, gap = analysis.guard_effects(run), analysis.gap(run)
    gain = guards.set_index("mode").loc["faulted", "difference"]
    for figure, panel in ((figures.guard_effects(guards), 1), (figures.differences(guards), 5)):
        assert points(figure.axes[panel]) == [gain]
        assert "Cannot tell" in words(figure)
    assert sorted(points(figures.gap(gap).axes[2])) == sorted(gap.query("faults == 'overall'")["difference"])


def test_our_points_and_the_published_ones_never_share_a_line(run):
    figure = figures.scale(analysis.scale_run(run), published.scaling())
    sizes = [line.get_xdata() for line in figure.axes[0].lines if len(line.get_xdata())]
    assert [(x.min().round(2), x.max().round(2)) for x in sizes][-1] == (27, 862)
    assert max(x.max() for x in sizes[:-1]) < 2
    assert len(figure.axes[0].collections[0].get_offsets()) == 3 + 6
    assert all(
        part in words(figure) for part in ("short suite", "Published", "inferred", "Ratio of slopes: 3.66")
    )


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


@pytest.mark.parametrize(
    "query", ["level == 'C2'", "mode == 'P1'", "mode == 'faulted' and level != 'all'", "mode == level"]
)
def test_a_filtered_summary_is_drawn(run, query):
    rows = analysis.summarize(run[run["model"].str.contains("1.7B")]).query(query)
    for draw in (figures.by_mode, figures.by_level):
        drawn = points(draw(rows).axes[0])
        assert drawn and set(drawn) <= set(rows["tsr"])
    board = figures.leaderboard(rows)
    [success] = [axes for axes in board.axes if "TSR" in axes.get_title()]
    assert points(success) and set(points(success)) <= set(rows["tsr"])


def test_a_filter_that_changes_what_a_row_means_is_in_its_name(run):
    board = figures.leaderboard(analysis.summarize(run).query("level == 'C2' and mode == 'P1'"))
    assert "oracle, C2, P1" in words(board)
    guards = figures.guard_effects(analysis.guard_effects(run, modes=["P1", "P3"]))
    assert [axes.get_title().split()[1][:2] for axes in guards.axes[:2]] == ["P1", "P3"]


def shown_texts(figure):
    figure.draw_without_rendering()
    ticks = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    unused = {label for axis in ticks for tick in axis.majorTicks for label in (tick.label1, tick.label2)}
    unused -= {tick.label1 for axis in ticks for tick in axis._update_ticks()}
    unused |= {text for axes in figure.axes if not axes.get_visible() for text in axes.findobj(Text)}
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text().strip() and t not in unused]


@pytest.mark.parametrize("name", ["leaderboard", "by_mode", "gap", "guard_effects", "scale", "leave_one_out"])
def test_a_figure_takes_a_title_and_is_legible_in_one_column(run, name):
    table = {
        "gap": lambda: analysis.gap(run),
        "guard_effects": lambda: analysis.guard_effects(run),
        "scale": published.scaling,
        "leave_one_out": published.scaling,
    }.get(name, lambda: analysis.summarize(run))()
    figure = getattr(figures, name)(table, title="My title", width=3.3)
    texts = shown_texts(figure)
    assert figure.get_figwidth() == 3.3
    assert "My title" in [text.get_text() for text in texts]
    assert min(text.get_fontsize() for text in texts) >= 7
    boxes = {text: text.get_window_extent().padded(-1) for text in texts}
    assert [text for text, box in boxes.items() if box.x0 < 0 or box.x1 > figure.bbox.x1] == []
    assert [pair for pair in combinations(texts, 2) if boxes[pair[0]].overlaps(boxes[pair[1]])] == []


def test_the_users_rcparams_win():
    mine = {"font.size": 13, "font.family": "serif", "figure.figsize": (5, 3)}
    with matplotlib.rc_context(mine | {"axes.prop_cycle": "cycler(color=['#111111', '#ff00ff'])"}):
        figure = figures.leaderboard(published.summary().query("prompt == 'standard'"))
    title = figure.axes[0].title
    assert (title.get_fontsize(), title.get_fontfamily(), figure.get_figwidth()) == (13, ["serif"], 5)
    assert matplotlib.colors.to_hex(figure.axes[0].lines[0].get_color()) == "#111111"


def test_seaborn_draws_the_packages_intervals_and_never_averages_them(run):
    summary = analysis.summarize(run).query("level == 'all' and mode in ['P0', 'P1']")
    rows, axes = summary.query("mode == 'P1'"), Figure().subplots()
    sns.barplot(**figures.estimates(rows, "tsr"), x="tsr", y="condition", ax=axes)
    assert [bar.get_width() for bar in axes.patches] == rows["tsr"].tolist()
    assert [line.get_xdata() for line in axes.lines] == pytest.approx(
        rows[["tsr_low", "tsr_high"]].to_numpy()
    )
    with pytest.raises(UserError, match="2 rows fall on one mark"):
        sns.barplot(**figures.estimates(summary, "tsr"), x="tsr", y="condition", ax=axes)
