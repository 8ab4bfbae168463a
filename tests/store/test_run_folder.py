import json
import random
import resource
import shutil
import signal
from contextlib import contextmanager

import pytest

from toolmaze.environment import scripted_episode
from toolmaze.errors import Unfinished, UserError
from toolmaze.records import ModelSettings
from toolmaze.store import RunFolder, Spent, Writer, pack
from toolmaze.suites import generate


@pytest.fixture(scope="module")
def episodes():
    return [
        scripted_episode(scenario, "careful")
        for scenario in generate("short", tasks_per_level=1, levels="C2")
    ]


@pytest.fixture
def folder(tmp_path, episodes):
    with Writer(tmp_path / "run") as writer:
        writer.plan(episode.trial for episode in episodes)
        for episode in reversed(episodes):
            writer.add(episode)
        writer.add_payment("model", Spent.on_call(10, 2, 0.5))
        writer.add_payment("model", Spent.on_call(None, None, None))
    return tmp_path / "run"


@contextmanager
def files_limited_to(size):
    """The kernel cuts a write short and then refuses it, as it does on a full disk."""
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def test_episodes_come_back_unchanged_in_the_order_of_the_plan(folder, episodes):
    read = RunFolder(folder)
    assert [one.model_dump() for one in read.episodes()] == [one.model_dump() for one in episodes]
    assert read.trial_ids() == [one.trial.id for one in read.episodes()]
    assert read.spent() == {"model": Spent(2, 10, 2, 0.5, unpriced_calls=1, uncounted_calls=1)}


def test_every_line_is_plain_json(folder, episodes):
    lines = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    assert {line["key"]: line["data"]["outcome"] for line in lines} == {
        e.trial.id: e.outcome for e in episodes
    }


def test_a_file_cut_anywhere_keeps_its_whole_lines_and_can_be_added_to(folder, episodes):
    path = folder / "episodes.jsonl"
    whole = path.read_bytes()
    ends = [index for index, byte in enumerate(whole) if byte == ord("\n")]
    for cut in [0, 1, ends[0] - 1, ends[0], ends[0] + 1, *random.Random(0).sample(range(len(whole)), 10)]:
        path.write_bytes(whole[:cut])
        assert len(RunFolder(folder).trial_ids()) == sum(end <= cut for end in ends)
        with Writer(folder) as writer:
            for episode in reversed(episodes):
                if not writer.is_done(episode.trial.id):
                    writer.add(episode)
        assert path.read_bytes() == whole


def test_a_changed_line_is_named_and_never_read_as_a_result(folder):
    path = folder / "episodes.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    lines[1] = lines[1].replace(b'"outcome":"answered"', b'"outcome":"gave_up"')
    path.write_bytes(b"".join(lines))
    for opened in (lambda: RunFolder(folder).trial_ids(), lambda: Writer(folder)):
        with pytest.raises(UserError, match="line 2 is damaged"):
            opened()
    assert path.read_bytes() == b"".join(lines)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_folder_that_passed_through_windows_reads_the_same(folder, episodes, mark):
    for path in [*folder.glob("*.jsonl"), folder / "manifest.json"]:
        path.write_bytes(mark + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert [one.model_dump() for one in RunFolder(folder).episodes()] == [
        one.model_dump() for one in episodes
    ]


def test_a_full_disk_stops_resumably_and_leaves_no_torn_line_in_the_middle(tmp_path, episodes):
    with Writer(tmp_path) as writer:
        writer.plan(episode.trial for episode in episodes)
        writer.add(episodes[0])
        size = (tmp_path / "episodes.jsonl").stat().st_size
        with files_limited_to(size + 100), pytest.raises(Unfinished, match="to resume"):
            writer.add(episodes[1])
        assert not writer.is_done(episodes[1].trial.id)
        writer.add(episodes[2])
    assert RunFolder(tmp_path).trial_ids() == [episodes[0].trial.id, episodes[2].trial.id]


def test_a_second_writer_is_refused_and_a_reader_is_not(folder, episodes):
    with Writer(folder):
        with pytest.raises(UserError, match="Another run is writing"):
            Writer(folder)
        assert len(RunFolder(folder).trial_ids()) == len(episodes)
    with Writer(folder) as writer:
        assert writer.is_done(episodes[0].trial.id)


def test_a_provider_error_is_not_done_and_a_later_episode_supersedes_it(tmp_path, episodes):
    trial_id = episodes[0].trial.id
    with Writer(tmp_path) as writer:
        writer.add(episodes[0].model_copy(update={"outcome": "provider_error"}))
    assert RunFolder(tmp_path).scored_ids() == set()
    with Writer(tmp_path) as writer:
        assert not writer.is_done(trial_id)
        writer.add(episodes[0])
    assert [one.outcome for one in RunFolder(tmp_path).episodes()] == ["answered"]


@pytest.mark.parametrize(
    "content", ["\ud83d half a pair", "line\u2028break\x00", json.loads("[" * 300 + "]" * 300)]
)
def test_whatever_a_model_writes_is_stored(tmp_path, episodes, content):
    message = {"role": "assistant", "content": content}
    with Writer(tmp_path) as writer:
        writer.add(episodes[0].model_copy(update={"messages": (message,)}))
        writer.add_reply("key", "payer", message)
        assert writer.reply("key") == ("payer", message)
    assert next(RunFolder(tmp_path).episodes()).messages == (message,)


def test_other_weights_under_the_same_name_are_refused(tmp_path):
    model = ModelSettings(name="local/model.gguf")
    with Writer(tmp_path) as writer:
        writer.add_provenance(model, {"sha256": "a", "server": "1"})
    with Writer(tmp_path) as writer:
        writer.add_provenance(model, {"sha256": "a", "server": "2"})
        with pytest.raises(UserError, match="have changed"):
            writer.add_provenance(model, {"sha256": "b"})


def test_a_packed_copy_reads_the_same_and_cannot_be_added_to(folder, tmp_path):
    packed, live = pack(folder, tmp_path / "packed"), RunFolder(folder)
    assert list(packed.episodes()) == list(live.episodes())
    assert (packed.spent(), list(packed.planned())) == (live.spent(), list(live.planned()))
    with pytest.raises(UserError, match="packed"):
        Writer(packed.path)
    with pytest.raises(UserError, match="holds other files"):
        pack(packed.path, folder)


@pytest.mark.parametrize(
    ("manifest", "cause"), [(None, "manifest.json"), ("{", "damaged"), ('{"format": 99}', "Upgrade ToolMaze")]
)
def test_a_folder_without_a_sound_manifest_is_left_untouched(folder, tmp_path, manifest, cause):
    (folder / "manifest.json").unlink()
    if manifest:
        (folder / "manifest.json").write_text(manifest)
    copy = shutil.copytree(folder, tmp_path / "copy")
    for opener in (RunFolder, Writer):
        with pytest.raises(UserError, match=cause):
            opener(folder)
    assert {p.name: p.read_bytes() for p in folder.iterdir()} == {
        p.name: p.read_bytes() for p in copy.iterdir()
    }
