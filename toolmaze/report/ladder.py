"""The recorded ladder's scale points. They ship ready-made, so that no report scores that run for context.

`python -m toolmaze.report.ladder` writes them anew, after the recorded ladder or a judge has changed.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import pandas as pd

from toolmaze.analysis import load, scale_points
from toolmaze.analysis.counting import choose
from toolmaze.analysis.scaling import MEASURES
from toolmaze.paths import DATA
from toolmaze.records import Json

READY = DATA / "ladder_points.json"


def _digest(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.name.startswith(("episodes", "planned")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def computed(folder: Path) -> Json:
    results = load(folder).results()
    tables = {measure: scale_points(results, measure=measure) for measure in MEASURES}
    points = {name: json.loads(table.to_json(orient="split", index=False)) for name, table in tables.items()}
    return {"run": _digest(folder), "points": points}


def points(folder: Path, measure: str) -> pd.DataFrame:
    """As `scale_points`. The ready-made ones are used only if they were made from these very episodes."""
    stored = {}
    with suppress(OSError, ValueError):
        stored = json.loads(READY.read_bytes())
    if stored.get("run") != _digest(folder):
        stored = computed(folder)
    table = pd.DataFrame(**stored["points"][choose("measure", measure, MEASURES)])
    return table.astype(dict.fromkeys(table.filter(regex="params_b|tsr|prr|twin"), float))


if __name__ == "__main__":
    READY.write_text(json.dumps(computed(DATA / "runs/ladder")) + "\n")
