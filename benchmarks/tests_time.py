"""The time of the whole test suite, against that of the release, one after the other."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks._bench import PROJECT, RELEASE, judged, release_checkout


def _seconds(project: Path) -> float:
    """Of the project's own `make test`, with this interpreter's packages."""
    command = ["make", "test", f"BIN={Path(sys.executable).parent}", "--assume-old=.venv/.for-development"]
    start, environment = time.monotonic(), os.environ | {"PYTHONPATH": str(project)}
    subprocess.run(command, cwd=project, env=environment, check=True)
    return time.monotonic() - start


def main() -> int:
    with release_checkout() as release:
        then, now = _seconds(release), _seconds(PROJECT)
    print(f"The tests: {now:.0f} s, against {then:.0f} s at {RELEASE} ({now / then:.2f})")
    return judged({"at most 0.6 of the release's time": now <= 0.6 * then})


if __name__ == "__main__":
    sys.exit(main())
