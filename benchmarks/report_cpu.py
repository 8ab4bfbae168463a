"""The CPU time of a small run's report and of `make report`, against the release's, on the same folders.

The small run is what `make sweep` plays: the recorded episodes of the quick config's tasks and conditions.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks._bench import PROJECT, RELEASE, judged, release_checkout, scratch

MOST = 0.5  # of the release's CPU
_SMALL_RUN = """
import sys, toolmaze
from toolmaze.store import Writer
scenarios, recorded = toolmaze.generate("short", tasks_per_level=2), toolmaze.load(sys.argv[1])
episodes = [e for e in recorded.episodes if e.scenario in scenarios and e.trial.guards != ("retry",)]
with Writer("small") as writer:
    writer.plan([episode.trial for episode in episodes])
    for episode in episodes:
        writer.add(episode)
"""


def _seconds(code: Path, folder: Path, *arguments: str) -> float:
    """Of a Python process that imports ToolMaze from `code`, with its kernel."""
    before, environment = sum(os.times()[2:4]), os.environ | {"PYTHONPATH": str(code)}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def main() -> int:
    targets = {}
    with release_checkout() as release, scratch() as folder:
        _seconds(release, folder, "-c", _SMALL_RUN, str(release / "data/runs/guards"))
        reports = {
            "A small run's report": ["small"],
            "make report": ["{}/data/runs/ladder", "--with-recorded"],
        }
        for name, arguments in reports.items():
            seconds = []
            for code in (release, PROJECT):
                command = [
                    "report",
                    *(part.format(code) for part in arguments),
                    "--out",
                    f"{name} {code.name}",
                ]
                seconds.append(_seconds(code, folder, "-m", "toolmaze", *command))
            then, now = seconds
            print(f"{name}: {now:.1f} s of CPU, against {then:.1f} s at {RELEASE} ({now / then:.2f})")
            targets[f"{name} in at most {MOST} of the release's CPU"] = now <= MOST * then
    return judged(targets)


if __name__ == "__main__":
    sys.exit(main())
