"""Text stays text in every format."""

import csv
import io

import mistune
import pandas as pd
import pytest

from toolmaze import analysis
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


def test_a_table_is_saved_three_ways(tmp_path):
    frame = pd.DataFrame({"model": ["é"], "tsr": [100 / 3]})
    paths = analysis.save_table(frame, tmp_path / "new" / "granite-4.0")
    assert [path.name for path in paths] == ["granite-4.0.csv", "granite-4.0.md", "granite-4.0.tex"]
    pd.testing.assert_frame_equal(pd.read_csv(paths[0]), frame)
    with pytest.raises(UserError, match="Cannot write"):
        analysis.save_table(frame, paths[0] / "inside a file")
