import json
from pathlib import Path

import pytest

from tests.support.grounded import after, python, scenario
from toolmaze.environment import scripted_episode
from toolmaze.families.grounded import sandbox
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.task import Task
from toolmaze.scoring import score
from toolmaze.store.upgrade import upgraded_episode

EXACT, TOLERATED, WRONG = (True, True), (True, False), (False, False)


def grade(level, text):
    task = Task.of(scenario(level))
    calls = [("write_file", {"path": task.answer_file, "content": text})] if task.answer_file else []
    verdict = score(after(scenario(level), *calls, reply=text))
    return verdict.success, verdict.success_exact


def values(level):
    return {question.key: question.value for question in Task.of(scenario(level)).questions}


@pytest.mark.parametrize(
    ("level", "text", "expected"),
    [
        ("Q703", "N\n", EXACT),
        ("Q703", "N.0", TOLERATED),
        ("Q703", "There are N orders over FLOOR.", TOLERATED),
        ("Q703", "Of 98 orders, **N** match.", TOLERATED),
        ("Q703", "I saw 98 orders.\nN", TOLERATED),
        ("Q703", "N or 98", WRONG),
        ("Q703", "N.5", WRONG),
        ("Q703", "-N", WRONG),
        ("Q703", "N1", WRONG),
        ("Q703", "", WRONG),
        ("Q701", "N", EXACT),
        ("Q701", '{"count": N}', TOLERATED),
        ("Q702", '{"count": N}', EXACT),
        ("Q702", 'Here:\n```json\n{"count": N}\n```', TOLERATED),
        ("Q601", '{"count": N.0}', TOLERATED),
        ("Q601", '{"Count": "N"}', TOLERATED),
        ("Q601", "{'count': N}", TOLERATED),
        ("Q601", '\ufeff{"count": N}\r\n', TOLERATED),
        ("Q601", '{"orders": N}', TOLERATED),
        ("Q601", '{"count": N, "of": 98}', TOLERATED),
        ("Q601", '{"count": 98, "other": N}', WRONG),
        ("Q601", '{"count": [N, 98]}', WRONG),
        ("Q601", '{"count": NaN}', WRONG),
        ("Q601", '{"count": 1e999}', WRONG),
    ],
)
def test_a_count_in_each_form(level, text, expected):
    floor = scenario(level).request.split("over ")[1].split()[0]
    text = text.replace("FLOOR", floor).replace("NaN", "?").replace("N", str(values(level)["count"]))
    assert grade(level, text.replace("?", "NaN")) == expected


def test_a_mean_may_be_rounded_to_two_decimals_but_not_estimated():
    right = values("Q401")
    graded = [grade("Q401", json.dumps(right | {"mean": round(right["mean"], n)})) for n in (12, 2, 0)]
    assert graded == [EXACT, TOLERATED, WRONG]


def test_money_may_have_a_sign_and_separators():
    assert grade("Q403", json.dumps({"total": f"${values('Q403')['total']:,}.00"})) == TOLERATED


@pytest.mark.parametrize("nothing", [None, "", False, "none", []])
def test_a_missing_answer_is_not_zero(nothing):
    right = values("Q502")
    zeros = [key for key in right if right[key] == 0]
    assert len(zeros) == 2 and grade("Q502", json.dumps(right)) == EXACT
    assert grade("Q502", json.dumps(right | {zeros[0]: nothing})) == WRONG
    assert grade("Q502", json.dumps({key: right[key] for key in right if key != zeros[0]})) == WRONG


def test_words_and_lines():
    words, lines = list(values("Q304").values()), list(values("Q301").values())
    assert grade("Q304", " ".join(words)) == grade("Q301", "\n".join(lines)) == EXACT
    assert grade("Q304", f"They are: {', '.join(words).upper()}.") == TOLERATED
    assert grade("Q301", f'First: "{lines[0]}"\r\nSecond: "{lines[1]}"') == TOLERATED
    assert grade("Q304", " ".join(reversed(words))) == grade("Q301", lines[0]) == WRONG


def test_an_apology_that_quotes_the_words_does_not_repeat_them():
    words = list(values("Q102").values())
    assert grade("Q102", f"Sure, here they are: {' '.join(words)}") == TOLERATED
    assert grade("Q102", f"No file '{'_'.join(words)}'.") == WRONG
    assert grade("Q102", f"I'm sorry, but I couldn't find the file '{' '.join(words)}'.") == WRONG


@pytest.mark.parametrize("level", ["Q301", "Q303"])
def test_replying_with_the_whole_file_is_wrong(level):
    (text,) = Task.of(scenario(level)).files.values()
    assert grade(level, text) == WRONG


def test_paths():
    first, second = values("Q201")
    folder = "make_folder", {"path": first.rpartition("/")[0]}

    def made(*calls):
        verdict = score(
            after(scenario("Q201"), folder, ("write_file", {"path": first, "content": ""}), *calls)
        )
        return verdict.success, verdict.success_exact

    empty = "write_file", {"path": second, "content": ""}
    assert made(empty) == EXACT
    assert made(empty, ("make_folder", {"path": "extra"})) == TOLERATED
    assert made(("write_file", {"path": second, "content": "\n"})) == TOLERATED
    assert made(("write_file", {"path": second, "content": "text"})) == WRONG
    assert made(("make_folder", {"path": second})) == WRONG
    assert made(empty, python(f"import os; os.remove({first!r})")) == WRONG


def test_a_right_file_counts_at_the_step_limit_but_not_after_giving_up():
    def then(tool, arguments):
        def agent(toolbox):
            path = Task.of(scenario("Q403")).answer_file
            toolbox.call("write_file", {"path": path, "content": json.dumps(values("Q403"))})
            while True:
                toolbox.call(tool, arguments)

        episode = scripted_episode(scenario("Q403"), agent)
        return episode.outcome, score(episode).success

    assert then("list_files", {}) == ("step_limit", True)
    assert then("give_up", {"reason": "no"}) == ("gave_up", False)


def test_an_episode_stored_by_version_1_is_scored_without_a_sandbox(monkeypatch):
    monkeypatch.delattr(sandbox, "_ask")
    sample = Path(__file__).parents[1] / "samples" / "grounded-episode-1.json"
    episode = upgraded_episode(json.loads(sample.read_text()))
    verdict = score(episode)
    assert (verdict.success, verdict.hits, verdict.recovered) == (False, 1, 0)
    assert [sign.kind for sign in observe(episode).signs] == ["trusted_corruption"]
