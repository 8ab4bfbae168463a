"""Several run folders as one run: a copy counts once, and what differs is kept apart."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from toolmaze.analysis.conditions import FOLDER, condition_row, distinct
from toolmaze.analysis.frames import SCENARIO, played_cells
from toolmaze.records import UNSCORED, Json
from toolmaze.store import Condition, Manifest, RunFolder, Spent
from toolmaze.store.folder import SPENT, read_payment
from toolmaze.store.log import Log
from toolmaze.store.writer import planned

_PLACE = ("task_id", "level", "mode", "seed", "repeat")
_TELLTALES = ("outcome", "success", "tool_calls", "reason")


def joined(folders: Sequence[RunFolder]) -> list[Json]:
    """A row for each planned trial, with the conditions in the order played.

    Beside its cells, a row has the `source` of its episode and what its manifest says of its condition.
    """
    found: dict[tuple[object, ...], list[_Pool]] = defaultdict(list)
    suites: dict[str, list[dict[object, str]]] = defaultdict(list)
    for folder in folders:
        for (condition, suite, version), rows in _by_condition(folder).items():
            name = _suite_name(suite, rows, suites[suite])
            key, rows = (condition, name, version), [row | {"suite": name} for row in rows]
            pool = next((pool for pool in found[key] if pool.agrees_with(rows)), None)
            if pool is None:
                found[key].append(pool := _Pool(folder))
            pool.add(rows)
    return [row for pools in found.values() for row in _kept_apart(pools)]


@dataclass
class _Pool:
    """One condition's trials, from all the folders that agree on their label and on how they went."""

    folder: RunFolder  # the first
    named: Json = field(default_factory=dict)
    rows: dict[str, Json] = field(default_factory=dict)  # by trial id

    def agrees_with(self, rows: list[Json]) -> bool:
        for row in rows:
            known = self.rows.get(row["trial_id"], {})
            if _is_scored(row) and _is_scored(known) and any(row[n] != known[n] for n in _TELLTALES):
                return False
        return len({self.named.get("model_label"), rows[0]["named"].get("model_label")} - {None}) < 2

    def add(self, rows: list[Json]) -> None:
        self.named = rows[0]["named"] | self.named
        for row in rows:
            known = self.rows.setdefault(row["trial_id"], row)
            if "outcome" in row and not _is_scored(known):
                self.rows[row["trial_id"]] = row


def _is_scored(row: Json) -> bool:
    return "outcome" in row and row["outcome"] not in UNSCORED


def _kept_apart(pools: list[_Pool]) -> Iterator[Json]:
    paths = [pool.folder.path.resolve() for pool in pools]
    unique = len({path.name for path in paths}) == len(paths)
    names = distinct(path.name if unique else f"{path.parent.name}/{path.name}" for path in paths)
    for pool, name in zip(pools, names, strict=True):
        for row in pool.rows.values():
            if len(pools) > 1:
                row["settings"] = json.dumps(json.loads(row["settings"]) | {FOLDER: name}, sort_keys=True)
            yield row | pool.named


def _by_condition(folder: RunFolder) -> dict[tuple[str, str, int | None], list[Json]]:
    """A folder's rows, by condition, suite and suite version."""
    # A live run records a condition before its plan, and a plan before its episodes.
    done, plan, manifest = set(folder.trial_ids()), list(folder.planned()), folder.manifest
    for trial_id in done - {one.trial for one in plan}:  # a damaged line of the plan was deleted
        trial = folder.episode(trial_id).trial
        plan.append(planned(trial, Condition.of(trial)))
    versions = {(tasks.suite, tasks.seed): tasks.suite_version for tasks in manifest.task_sets}
    played = {}
    for one in plan:
        if one.trial in done:
            played[one.trial] = played_cells(folder.episode(one.trial), one.scenario)
            versions[one.suite, one.seed] = played[one.trial]["suite_version"]

    found = defaultdict(list)
    for key, condition in manifest.conditions.items():
        cells: Json = condition_row(condition) | {"source": folder, "named": _named(key, manifest)}
        for one in plan:
            if one.condition == key and (one.trial in done or "superseded" not in cells["named"]):
                row = cells | {name: getattr(one, name) for name in _PLACE}
                row |= {"trial_id": one.trial, "scenario_id": one.scenario, "variant": one.variant or None}
                row |= {"suite_version": versions.get((one.suite, one.seed))} | played.get(one.trial, {})
                found[key, one.suite, row["suite_version"]].append(row)
    return found


def _replaces(later: Condition, earlier: Condition) -> bool:
    """Whether the code has moved on, so that the earlier condition can never be finished."""
    if later.agent == earlier.agent and later.code.get("agent") != earlier.code.get("agent"):
        return True
    if later.suite == earlier.suite and later.code.get("family") != earlier.code.get("family"):
        return True
    return later.code != earlier.code and later.model_copy(update={"code": earlier.code}).id == earlier.id


def _named(key: str, manifest: Manifest) -> Json:
    """What the manifest says of a condition."""
    condition, label = manifest.conditions[key], manifest.labels.get(key)
    later = list(manifest.conditions.values())[list(manifest.conditions).index(key) + 1 :]
    named = {
        "model_label": label,
        "prompt_label": manifest.prompt_labels.get(condition.prompt),
        "stated_params_b": manifest.sizes.get(label or "") or manifest.sizes.get(condition.name),
        "version_names": manifest.version_names,
        "stands_for": condition,
        "schedule": manifest.gates.get(key),
        "superseded": any(_replaces(one, condition) for one in later),
    }
    return {name: value for name, value in named.items() if value}


def _suite_name(suite: str, rows: list[Json], known: list[dict[object, str]]) -> str:
    """`short #2` where an earlier condition has other tasks under the same names. Adds these to `known`."""
    own = {tuple(row[name] for name in ("suite_version", *SCENARIO)): row["scenario_id"] for row in rows}
    agrees = [all(seen.get(place, key) == key for place, key in own.items()) for seen in known]
    if not any(agrees):
        known.append({})
    index = [*agrees, True].index(True)
    known[index].update(own.items())
    return f"{suite} #{index + 1}" if index else suite


def spent(folders: Sequence[RunFolder]) -> dict[str, Spent]:
    """All that was paid for, by model. Folders are copies if they began at one moment with one trial."""
    copies = defaultdict(list)
    for folder in folders:
        copies[folder.manifest.created, next(folder.planned(), None)].append(folder)
    totals: dict[str, Spent] = defaultdict(Spent)
    for group in copies.values():
        for model, paid in _spent_by_copies(group).items():
            totals[model] = totals[model].plus(paid)
    return totals


def _spent_by_copies(copies: list[RunFolder]) -> dict[str, Spent]:
    """A copy's payments begin as its original's do. A packed one has only the totals."""
    totals: dict[str, Spent] = defaultdict(Spent)
    logs = [Log(folder.path.absolute() / SPENT) for folder in copies]
    lines = {
        (entry.offset, entry.data): None for log in logs if not log.packed_path.exists() for entry in log
    }
    for model, paid in (read_payment(data) for _, data in lines):
        totals[model] = totals[model].plus(paid)
    for folder in copies:
        for model, paid in folder.spent().items():
            totals[model] = max(totals[model], paid)
    return totals
