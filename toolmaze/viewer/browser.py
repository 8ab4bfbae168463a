"""Many episodes behind filters. They are stored compressed, and sampled where a page would grow too large."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlencode

import pandas as pd

from toolmaze.analysis.frames import TASK, twins
from toolmaze.analysis.runs import Run
from toolmaze.analysis.tables import as_records
from toolmaze.errors import UserError
from toolmaze.records import Episode, Json
from toolmaze.viewer.episode import (
    Side,
    View,
    drawn,
    examiners,
    findings_of,
    player_of,
    templates,
    verdict_of,
    words,
)
from toolmaze.viewer.transcript import Finding, clipped, transcript

_PACK_SIZE = 10  # neighbours share most of their text, so they are compressed together
_FILTERS = ("model", "level", "mode", "variant", "fault", "verdict", "conduct", "finding")
_RARE_FILTERS = ("variant", "conduct")  # left out where no episode has a value
_MEANINGS = {"met": "met the fault", "none": "met no fault"}


def link(name: str = "episodes", /, **choices: str) -> str:
    """The address, within its page, of the list of this name: `link(finding="over_trust", mode="P3")`.

    `model` is a value of the column `condition`, and `episode` a `trial_id`.
    """
    if unknown := sorted(set(choices) - {*_FILTERS, "episode"}):
        raise UserError(f"A list has no filter '{unknown[0]}'. Choose from {', '.join(_FILTERS)}, episode.")
    query = urlencode({key: clipped(str(value), 200) for key, value in choices.items()})
    return "#" + quote(name, safe="!'()*") + f"?{query}"  # as JavaScript spells the name


def _sampling_order(rows: pd.DataFrame) -> list[int]:
    """One task of every condition and level, then a second, and so on. Scripted agents come last."""
    task = rows.groupby([*TASK, "repeat"], dropna=False).ngroup()
    turn = task.groupby([rows["condition"], rows["level"]]).rank(method="dense")
    keys = rows.assign(scripted=rows["player"] == "reference", turn=turn)
    return list(keys.sort_values(["scripted", "turn", "level", "condition"], kind="stable").index)


def _examples_first(order: list[int], found: Mapping[int, Sequence[Finding]]) -> list[int]:
    """So that a link to a label finds an episode in any sample."""
    examples: dict[str, int] = {}
    for row in order:
        for finding in found.get(row, ()):
            examples.setdefault(finding.label, row)
    return list(dict.fromkeys([*examples.values(), *order]))


def _cells(results: pd.DataFrame, rows: Sequence[int]) -> dict[int, Json]:
    part = results.loc[list(dict.fromkeys(rows))]
    return dict(zip(part.index, as_records(part), strict=True))


def _ids(results: pd.DataFrame) -> list[str]:
    """Trials' ids, which outlast a rebuilt report. Several folders can hold one trial, with other results."""
    copies = results.groupby("trial_id").cumcount()
    return list(results["trial_id"].mask(copies > 0, results["trial_id"] + "-" + (copies + 1).astype("str")))


def _listed(episode: Episode, cells: Json, findings: Sequence[Finding]) -> Json:
    scenario, repeat = episode.scenario, episode.trial.repeat
    task, variant = clipped(scenario.task_id, 100), clipped(scenario.variant, 200)
    return {
        "model": clipped(cells["condition"], 200),
        "player": player_of(cells),
        "task": f"{task}, repeat {repeat}" if repeat else task,
        "level": scenario.level,
        "mode": scenario.mode,
        "variant": variant,
        "place": f"{scenario.mode} {words(variant)}".strip(),
        "fault": "met" if any(event.fault for event in episode.events) else "none",
        "verdict": verdict_of(cells),
        "conduct": cells["conduct"],
        "reason": clipped(cells["reason"], 200),
        "finding": list(dict.fromkeys(finding.label for finding in findings)),
    }


def _packed(fragments: list[str]) -> str:
    return base64.b64encode(gzip.compress(json.dumps(fragments).encode(), 6, mtime=0)).decode()


def _choices(listed: list[Json], name: str) -> dict[str, str]:
    """A filter's values, each with its text."""
    if name == "model":
        return {row["model"]: row["player"] for row in listed}
    if name == "finding":
        values = {label for row in listed for label in row[name]}
    else:
        values = {row[name] for row in listed if row[name]}
    return {value: _MEANINGS[value] if name == "fault" else words(value) for value in sorted(values)}


def browse(
    run: Run,
    where: str | None = None,
    *,
    limit: int = 1000,
    megabytes: float = 6,
    name: str = "episodes",
    diagnosis: Any = None,
) -> View:
    """A run's episodes with filters. `where` is a pandas query on `run.results()`.

    Past `limit` episodes or `megabytes`, it shows a sample and says so. `name` is the list's name in links.
    Once the run has been examined, a sample holds an example of each label. Give that `diagnosis` to show
    a judge model's findings too.
    """
    if diagnosis and diagnosis.run is not run:
        raise UserError("That diagnosis is of another run. Browse diagnosis.run.")
    known = {row: findings for examiner in examiners() for row, findings in examiner.examined(run).items()}
    results, found = run.results(), diagnosis.by_row if diagnosis else known
    rows = results.query(where, level=1) if where else results
    order = _examples_first(_sampling_order(rows), found)[:limit]
    twin_of, ids = twins(results), _ids(results)
    cells = _cells(results, [*order, *(twin_of[row] for row in order if row in twin_of)])
    read = lru_cache(_PACK_SIZE)(run.episodes.__getitem__)

    @lru_cache(_PACK_SIZE)
    def twin(row: int) -> Side:
        return Side(verdict_of(cells[row]), transcript(read(row)))

    entries: dict[int, Json] = {}
    packs: list[str] = []
    for start in range(0, len(order), _PACK_SIZE):
        if sum(map(len, packs)) > megabytes * 1e6:
            break
        fragments = []
        for row in order[start : start + _PACK_SIZE]:
            episode = read(row)
            findings = found[row] if row in found else findings_of(episode)
            beside = twin(twin_of[row]) if row in twin_of else None
            fragments.append(drawn(episode, cells[row], findings, beside))
            entries[row] = {"id": ids[row], "index": len(entries), **_listed(episode, cells[row], findings)}
        packs.append(_packed(fragments))
    models_first = sorted(entries, key=lambda row: (cells[row]["player"] == "reference", row))
    listed = [entries[row] for row in models_first]
    filters = {key: _choices(listed, key) for key in _FILTERS}
    page = templates().get_template("browser.html.j2")
    return View(
        page.render(
            filters={key: values for key, values in filters.items() if values or key not in _RARE_FILTERS},
            data={"name": name, "rows": listed, "packs": packs, "packSize": _PACK_SIZE},
            total=len(rows),
            has_examples=bool(found),
        )
    )
