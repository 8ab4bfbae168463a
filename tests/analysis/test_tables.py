"""Text stays text in every format."""

import csv
import io
import random
import re

import mistune
import pandas as pd
import pytest

from tests.support.latex import overruns
from toolmaze import analysis
from toolmaze.analysis import published
from toolmaze.errors import UserError


@pytest.mark.parametrize("text", ["=1+1", "+1", "-cmd", "@SUM(A1)", "\t=1", " =1"])
def test_a_spreadsheet_runs_no_cell(text):
    header, row = csv.reader(
        io.StringIO(analysis.to_csv(pd.DataFrame({text: [text], "n": [-1.5], "none": [None]})))
    )
    assert header[0] == row[0] == f"'{text}"
    assert row[1:] == ["-1.5", ""]


def test_markdown_renders_a_name_as_it_is():
    table = analysis.to_markdown(pd.DataFrame({"model": ["<b>a</b> | *b*\n[c](d) `e`"]}))
    page = mistune.create_markdown(escape=False, plugins=["table"])(table)
    assert "<td>&lt;b&gt;a&lt;/b&gt; | *b* [c](d) `e`</td>" in page


def test_latex_holds_no_command_from_a_name():
    table = analysis.to_latex(pd.DataFrame({"model": [r"\input{x} & 5% a_b $"], "tsr": [44.46]}))
    assert r"\textbackslash{}input\{x\} \& 5\% a\_b \$ & 44.5 \\" in table.splitlines()


def test_an_interval_and_its_count_share_a_cell():
    frame = pd.DataFrame(
        {"tsr": [44.5, None], "tsr_low": [35.1, None], "tsr_high": [54.2, None], "tsr_n": [100, 0]}
    )
    assert analysis.readable(frame).to_dict("list") == {"TSR": ["44.5 (35.1 to 54.2), n=100", ""]}


def test_tokens_are_shown_whole():
    frame = pd.DataFrame({"tokens_per_success": [28958.7], "tool_calls_per_success": [19.04]})
    assert analysis.readable(frame).iloc[0].tolist() == ["28,959", "19.0"]


def test_a_table_is_saved_three_ways(tmp_path):
    frame = pd.DataFrame({"model": ["é"], "tsr": [100 / 3]})
    paths = analysis.save_table(frame, tmp_path / "new" / "granite-4.0")
    assert [path.name for path in paths] == ["granite-4.0.csv", "granite-4.0.md", "granite-4.0.tex"]
    pd.testing.assert_frame_equal(pd.read_csv(paths[0]), frame)
    with pytest.raises(UserError, match="Cannot write"):
        analysis.save_table(frame, paths[0] / "inside a file")


def odd_table(seed):
    draw = random.Random(seed)
    rows = draw.choice([1, 5, 70])

    def text():
        letters = draw.choice(["W", "model-name/_ ", "0123456789.", "é&%$#{}[]~^<>|*\\ ", "il"])
        return "".join(draw.choices(letters, k=draw.choice([0, 3, 20, 90])))

    columns = {"condition": [text() for _ in range(rows)]}
    for number in range(draw.choice([0, 2, 12])):
        name, size = f"extra_tokens_{number}", 10 ** draw.randrange(7)
        for end in draw.choice([[""], ["", "_low", "_high", "_n"]]):
            columns[name + end] = [round(draw.uniform(-size, size), 1) for _ in range(rows)]
    return pd.DataFrame(columns | {"note": [text() for _ in range(rows)]})


def test_no_table_overruns_the_page(tmp_path):
    frames = [published.gap(), published.sensitivity(), *map(odd_table, range(15))]
    paths = [analysis.save_table(frame, tmp_path / str(place))[2] for place, frame in enumerate(frames)]
    assert overruns(tmp_path, paths) == overruns(tmp_path, paths, "12pt") == []


def test_a_table_that_is_set_in_parts_keeps_every_cell_and_names_each_row():
    frame = analysis.wide(published.summary())
    plain = re.sub(r"\\allowbreak\{\}|\\raggedright ", "", analysis.to_latex(frame)).replace("~", " ")
    parts = plain.split(r"\toprule")[1:]
    assert len(parts) > 1
    for name, *cells in analysis.readable(frame).to_numpy():
        row = " ".join(line for line in plain.splitlines() if line.startswith(f"{name} &"))
        assert all(cell in row for cell in cells)


def test_only_a_long_table_needs_longtable():
    assert "longtable" not in analysis.to_latex(pd.DataFrame({"n": range(20)}))
    assert "longtable" in analysis.to_latex(pd.DataFrame({"n": range(80)}))
