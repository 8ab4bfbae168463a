"""The CPU time to build the quick run's report, against that of the first release, on one run folder.

The folder is the release's quick run: its recorded episodes of granite, beside eight scripted agents.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks._bench import judged, scratch

RELEASE = "f6a82b8"
_PROJECT = Path(__file__).parents[1]
_QUICK_RUN = """
import sys, toolmaze
from toolmaze.store import Writer
scenarios, ladder = toolmaze.generate("short", tasks_per_level=3), toolmaze.load(sys.argv[1])
rows = ladder.results().query("condition == 'granite-4.0-350m, native'")
episodes = [episode for episode in ladder.episodes.take(rows.index) if episode.scenario in scenarios]
with Writer("quick") as writer:
    writer.plan([episode.trial for episode in episodes])
    for episode in episodes:
        writer.add(episode)
for agent in "oracle careful replan retry naive twice quitter idle".split():
    toolmaze.run(scenarios, agent=agent, out="quick")
"""


def _seconds(code: Path, folder: Path, *arguments: str) -> float:
    """Of a Python process that imports ToolMaze from `code`, with its kernel."""
    before, environment = sum(os.times()[2:4]), os.environ | {"PYTHONPATH": str(code)}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def main() -> int:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=_PROJECT, capture_output=True, check=False)
    if archive.returncode:
        print(f"Skipped: this copy of the project lacks the commit {RELEASE}.")
        return 0
    with scratch() as folder:
        release = folder / "release"
        release.mkdir()
        subprocess.run(["tar", "-x"], cwd=release, input=archive.stdout, check=True)
        _seconds(release, folder, "-c", _QUICK_RUN, str(release / "data/runs/ladder"))
        then, now = (
            _seconds(code, folder, "-m", "toolmaze", "report", "quick", "--out", name)
            for name, code in (("then", release), ("now", _PROJECT))
        )
    print(f"The quick run's report: {now:.1f} s of CPU, against {then:.1f} s at {RELEASE} ({now / then:.0%})")
    return judged({"at most a third of the release's CPU": now <= then / 3})


if __name__ == "__main__":
    sys.exit(main())
