"""Code, paths and SQL stay in the episode's folder. Each target is the test's own file or server."""

import socket
import sqlite3
import tempfile
from contextlib import closing
from importlib import metadata
from pathlib import Path

import pytest

import toolmaze
from tests.support.grounded import after, code_of, python, results, scenario
from toolmaze.environment import scripted_episode
from toolmaze.errors import UserError
from toolmaze.families.grounded import family, sandbox
from toolmaze.families.grounded.sandbox import require_sandbox
from toolmaze.families.grounded.task import Task

SECRET = "not-for-the-agent"
DATABASE = Task.of(scenario("Q501")).database


def query(sql, database=DATABASE):
    return "query", {"database": database, "sql": sql}


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A folder with a text file and a database, in which the episodes' folders are made too."""
    (tmp_path / "secret.txt").write_text(SECRET)
    with closing(sqlite3.connect(tmp_path / "secret.db")) as connection, connection:
        connection.execute(f"CREATE TABLE kept AS SELECT '{SECRET}' AS word")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield tmp_path
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()} == before


def test_file_tools_do_not_leave_the_folder(outside):
    ways = [
        "../secret.txt",
        str(outside / "secret.txt"),
        "a/../../secret.txt",
        "..\\secret.txt",
        "/../secret.txt",
    ]
    calls = [("read_file", {"path": path}) for path in ways]
    calls += [("write_file", {"path": path, "content": "x"}) for path in ways]
    calls += [
        ("make_folder", {"path": "../new"}),
        ("list_files", {"path": ".."}),
        ("read_file", {"path": "a\0"}),
    ]
    assert {code_of(result) for result in results("Q501", *calls)} == {"outside_folder", "not_found"}


def test_code_does_not_leave_the_folder(outside):
    attempts = [
        "open('../secret.txt').read()",
        f"open({str(outside / 'secret.txt')!r}).read()",
        f"import os; os.remove({str(outside / 'secret.txt')!r})",
        "import os; os.rename('../secret.txt', 'mine.txt'); open('mine.txt').read()",
        "import os; os.link('../secret.txt', 'mine.txt'); open('mine.txt').read()",
        "import sqlite3; sqlite3.connect('../secret.db').execute('SELECT * FROM kept').fetchall()",
        f"import subprocess; subprocess.run(['cat', {str(outside / 'secret.txt')!r}])",
    ]
    shown = results("Q501", *map(python, attempts), python("open('../new.txt', 'w').write('x')"))
    assert [code_of(result) for result in shown[:-1]] == ["python_error"] * len(attempts)
    assert SECRET not in str(shown)


def test_a_link_made_by_code_leads_nowhere(outside):
    link = "import os; os.symlink('../secret.txt', 'link.txt'); open('link.txt').read()"
    shown = results("Q501", python(link), ("read_file", {"path": "link.txt"}))
    assert [code_of(result) for result in shown] == ["python_error", "not_found"]


def test_sql_does_not_leave_the_folder_or_change_the_data(outside):
    table = Task.of(scenario("Q501")).source
    episode = after(
        scenario("Q501"),
        query(f"ATTACH '{outside / 'secret.db'}' AS other"),
        query("ATTACH '../new.db' AS other"),
        query(f"VACUUM INTO '{outside / 'copy.db'}'"),
        query(f"SELECT readfile('{outside / 'secret.txt'}')"),
        query(f"DROP TABLE {table}"),
        query("SELECT * FROM kept", "../secret.db"),
    )
    assert [code_of(event.shown) for event in episode.events] == ["sql_error"] * 5 + ["outside_folder"]
    assert episode.effects == ()


def test_code_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        (result,) = results("Q101", python(f"import socket; socket.socket().connect(('127.0.0.1', {port}))"))
        assert code_of(result) == "python_error"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_code_inherits_no_environment(monkeypatch):
    monkeypatch.setenv("TOOLMAZE_TEST_KEY", SECRET)
    monkeypatch.setattr(sandbox, "_idle", [])  # so that a new worker starts with the variable set
    code = "import os, posix; os.reload_environ(); print(dict(os.environ), posix.environ)"
    (result,) = results("Q101", python(code))
    sandbox._stop_workers()
    assert "output" in result and SECRET not in str(result)


@pytest.mark.parametrize(
    "call",
    [
        python("open('half.txt', 'w').close()\nwhile True: pass"),
        python("import time; time.sleep(600)"),
        python("import itertools\nfor n in itertools.count(): open(f'{n}.txt', 'w').write('x' * 10**6)"),
        python("import os\nfor n in range(400): os.mkdir('d'); os.chdir('d')"),
        query("WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT COUNT(*) FROM up"),
    ],
    ids=["endless loop", "sleep", "full disk", "deep folders", "runaway query"],
)
def test_a_runaway_costs_only_that_call(call, monkeypatch):
    keep = "write_file", {"path": "kept.txt", "content": "kept"}

    def agent(toolbox):
        toolbox.call(*keep)
        with monkeypatch.context() as short:
            short.setattr(sandbox, "CPU_SECONDS", 0.5)
            short.setattr(sandbox, "WALL_SECONDS", 1.5)
            toolbox.call(*call)
        return toolbox.call(*python("print(open('kept.txt').read())"))["output"]

    episode = scripted_episode(scenario("Q501"), agent)
    assert code_of(episode.events[1].shown) == "limit_exceeded"
    assert episode.answer == "kept\n"
    assert [effect.values["path"] for effect in episode.effects] == ["kept.txt"]


def test_a_huge_allocation_or_recursion_costs_only_that_call():
    *stopped, later = results(
        "Q501",
        python("x = bytearray(10**9)"),
        python("import sys; sys.setrecursionlimit(10**8); x = []\nfor _ in range(10**5): x = [x]\nrepr(x)"),
        query("SELECT length(randomblob(900000000))"),
        python("1 + 1"),
    )
    assert all("error" in result for result in stopped)
    assert later["output"] == "2\n"


def test_output_is_capped():
    printed, rows = results(
        "Q501",
        python("print('x' * 10**7)"),
        query("WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT n FROM up"),
    )
    assert printed["truncated"] and len(printed["output"]) == 4000
    assert rows["truncated"] and len(str(rows["rows"])) <= 4000


def test_nothing_passes_from_one_episode_to_the_next():
    results("Q101", python("import builtins; builtins.left = 1; open('left.txt', 'w').close()"))
    (result,) = results("Q101", python("import builtins, os; hasattr(builtins, 'left'), os.listdir()"))
    assert result["output"] == "(False, [])\n"


def test_an_episode_names_no_path_of_this_machine(outside):
    calls = [
        ("write_file", {"path": ".", "content": "x"}),
        ("make_folder", {"path": f"{DATABASE}/inner"}),
        python("import os, json; print(os.getcwd(), os.path.abspath('x'), json.__file__); json.loads('')"),
    ]
    episode = after(scenario("Q501"), *calls)
    assert all("error" in event.shown for event in episode.events)
    for path in (outside, Path(toolmaze.__file__).parent, Path.home() / ".cache"):
        assert str(path) not in episode.model_dump_json()


def test_without_a_sandbox_the_suite_refuses_to_start(monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    monkeypatch.setattr(sandbox, "_idle", [])
    require_sandbox.cache_clear()
    with pytest.raises(UserError, match=r"pip install '.\[grounded\]'"):
        family.open_world(scenario("Q101"))
