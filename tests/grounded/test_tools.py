import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.grounded import after, code_of, python, results, scenario
from toolmaze.environment import scripted_episode
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.task import Task
from toolmaze.families.grounded.tools import SPECS
from toolmaze.records import Episode
from toolmaze.scoring import score

SQL, LINES, CSV = (Task.of(scenario(level)) for level in ("Q501", "Q301", "Q401"))
IN_DATABASE = {"database": SQL.database}


def test_lines_are_read_by_range_from_one():
    lines = LINES.files[LINES.source].splitlines()
    ranges = [{"start_line": 2, "end_line": "3"}, {"end_line": 1}, {"end_line": 999}, {"start_line": 0}]
    part, first, whole, zero = results("Q301", *(("read_file", {"path": LINES.source, **r}) for r in ranges))
    assert part == {"content": "\n".join(lines[1:3]), "total_lines": len(lines)}
    assert (first["content"], whole["content"]) == (lines[0], "\n".join(lines))
    assert code_of(zero) == "bad_range"


def test_a_file_needs_its_folder_and_all_tools_see_the_same_files():
    write = "write_file", {"path": "./a/b/c.txt", "content": "é"}
    early, _, _, ran, listed, read = results(
        "Q101",
        write,
        ("make_folder", {"path": "a/b/"}),
        write,
        python("open('/a/d.txt', 'w').write(open('a/b/c.txt').read() * 2)"),
        ("list_files", {"path": "a"}),
        ("read_file", {"path": "/a/d.txt"}),
    )
    assert code_of(early) == "not_found"
    assert ran["written"] == {"a/d.txt": "éé"}
    assert listed["entries"] == ["a/", "a/b/", "a/b/c.txt", "a/d.txt"]
    assert read["content"] == "éé"


def test_the_code_that_models_usually_write_runs():
    code = f"""
import csv, json, os, glob, re, math, statistics, collections, itertools, datetime, decimal
from pathlib import Path

def main():
    with open({CSV.source!r}, newline="", encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))[1:]
    answer = {{"count": len(rows), "mean": statistics.mean(int(row[2]) for row in rows)}}
    datetime.datetime.strptime("2024-01-05", "%Y-%m-%d"), decimal.Decimal("1.5"), list(Path().rglob("*.csv"))
    json.dump(answer, open({CSV.answer_file!r}, "w"), indent=2)

if __name__ == "__main__":
    main()
"""
    assert score(after(scenario("Q401"), python(code))).success_exact


def test_an_error_in_code_names_its_line_and_keeps_what_was_printed():
    (result,) = results("Q101", python("print('so far')\nimport pandas"))
    assert result["output"] == "so far\n"
    assert (
        result["error"]["message"] == "Line 2: import pandas\nModuleNotFoundError: No module named 'pandas'"
    )


def test_the_schema_explains_its_cryptic_names():
    customers = SQL.tables[1]
    tables, described = results(
        "Q501",
        ("list_tables", IN_DATABASE),
        ("describe_table", IN_DATABASE | {"table": customers.name.upper()}),
    )
    assert tables["tables"] == sorted(table.name for table in SQL.tables)
    assert described["columns"] == [column.model_dump() for column in customers.columns]


@pytest.mark.parametrize(
    ("call", "valid"),
    [
        (("read_file", {"path": "orders.csv"}), SQL.database),
        (python("open('orders.csv')"), SQL.database),
        (("describe_table", IN_DATABASE | {"table": "orders"}), SQL.source),
        (("query", IN_DATABASE | {"sql": "SELECT * FROM orders"}), SQL.source),
        (
            ("query", IN_DATABASE | {"sql": f"SELECT amount FROM {SQL.source}"}),
            f"{SQL.source}.{SQL.tables[0].columns[3].name}",
        ),
    ],
)
def test_error_help_is_shown_only_when_asked_for(call, valid):
    (plain,), (helped,) = (
        results("Q501", call),
        results("Q501", call, error_help=("next_step", "valid_values")),
    )
    assert set(plain["error"]) == {"status", "code", "message"}
    assert helped["error"]["next_step"].startswith(("Call ", "Use "))
    assert valid in helped["error"]["valid_values"]


def test_a_second_call_in_a_round_gets_an_error_and_does_nothing():
    def agent(toolbox):
        with toolbox.step():
            toolbox.call("make_folder", {"path": "first"})
            return code_of(toolbox.call("make_folder", {"path": "second"}))

    episode = scripted_episode(scenario("Q201"), agent)
    assert episode.answer == "too_many_calls"
    assert [effect.values["path"] for effect in episode.effects] == ["first"]


ODD = st.text(max_size=12) | st.sampled_from(
    ["", ".", "/", "x" * 300, "é" * 150, SQL.database, SQL.answer_file, "SELECT 1e999, x'00', NULL", "\ud800"]
)
CALLS = st.one_of(
    st.tuples(
        st.just(spec.name),
        st.fixed_dictionaries(
            {name: st.integers() if name.endswith("_line") else ODD for name in spec.parameters["properties"]}
        ),
    )
    for spec in SPECS
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(CALLS, max_size=5), ODD)
def test_any_calls_give_an_episode_that_scores_the_same_when_stored(calls, reply):
    episode = after(scenario("Q501", "P4"), *calls, reply=reply)
    stored = Episode.model_validate(json.loads(episode.model_dump_json()))
    assert stored == episode
    assert (score(stored), observe(stored)) == (score(episode), observe(episode))


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("print('a'); _ = sys.stdout.buffer.write('é'.encode()); print('b', file=sys.stderr)", "a\néb\n"),
        ("sys.stdout.reconfigure(encoding='utf-8', line_buffering=True); print('é')", "é\n"),
        ("sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8'); print('é')", "é\n"),
        (r"print('a\ud800b')", "a\\ud800b\n"),
        (r"_ = sys.stdout.buffer.write(b'\xff')", "\N{REPLACEMENT CHARACTER}"),
    ],
)
def test_code_prints_as_it_would_anywhere(code, output):
    assert results("Q101", python(f"import io, sys\n{code}"))[0]["output"] == output


def test_an_error_with_a_lone_surrogate_is_the_codes_own():
    (result,) = results("Q101", python(r"raise ValueError('a' + chr(0xD800))"))
    assert "ValueError: a\\ud800" in result["error"]["message"]
