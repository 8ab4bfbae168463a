"""Several run folders as one run: a copy counts once, and what differs is kept apart."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, combinations

from toolmaze.analysis.frames import episode_row, pending_row
from toolmaze.analysis.labels import distinct
from toolmaze.analysis.settings import FOLDER
from toolmaze.records import UNSCORED, Json
from toolmaze.store import Condition, Manifest, RunFolder, Spent
from toolmaze.store.folder import SPENT, read_payment
from toolmaze.store.log import Log

_SCORED = 2
_TELLTALES = ("outcome", "success", "tool_calls", "reason")


@dataclass
class Version:
    """One condition's trials, from all the folders that agree on how they went."""

    condition: Condition
    folders: list[RunFolder] = field(default_factory=list)
    named: Json = field(default_factory=dict)  # the cells that manifests supply
    rows: dict[str, Json] = field(default_factory=dict)  # by trial id
    folder_of: dict[str, RunFolder] = field(default_factory=dict)

    superseded: bool = False  # a later version of the user's code took its place, so it cannot be resumed

    def agrees_with(self, rows: list[Json], label: str | None) -> bool:
        if label and self.named.get("model_label", label) != label:
            return False
        for row in rows:
            known = self.rows.get(row["trial_id"], {})
            if _progress(row) == _progress(known) == _SCORED and any(row[n] != known[n] for n in _TELLTALES):
                return False
        return True

    def add(self, rows: list[Json], named: Json, folder: RunFolder) -> None:
        self.folders.append(folder)
        self.named = named | self.named
        for row in rows:
            trial_id = row["trial_id"]
            if trial_id not in self.rows or _progress(row) > _progress(self.rows[trial_id]):
                self.rows[trial_id], self.folder_of[trial_id] = row, folder


def _progress(row: Json) -> int:
    return 0 if row.get("outcome") is None else 1 if row["outcome"] in UNSCORED else _SCORED


def _rows(folder: RunFolder) -> Iterator[tuple[Condition, Json]]:
    versions = {}
    for episode in folder.episodes():
        versions[episode.scenario.suite, episode.scenario.seed] = episode.scenario.suite_version
        yield Condition.of(episode.trial), episode_row(episode)
    done, manifest = set(folder.trial_ids()), folder.manifest
    versions = _suite_versions(manifest) | versions
    superseded = _superseded(manifest)
    for planned in folder.planned():
        if planned.condition in superseded:
            continue
        # A live run may have planned another condition since its manifest was read.
        if planned.trial not in done and (condition := manifest.conditions.get(planned.condition)):
            yield condition, pending_row(planned, condition, versions.get((planned.suite, planned.seed)))


def _superseded(manifest: Manifest) -> set[str]:
    """The ids of the conditions whose code has a later version."""
    pairs = combinations(manifest.conditions.values(), 2)
    return {earlier.id for earlier, later in pairs if _replaces(later, earlier)}


def _replaces(later: Condition, earlier: Condition) -> bool:
    if later.agent == earlier.agent and later.code.get("agent") != earlier.code.get("agent"):
        return True
    if later.suite == earlier.suite and later.code.get("family") != earlier.code.get("family"):
        return True
    return later.model_copy(update={"code": earlier.code}).id == earlier.id


def _suite_versions(manifest: Manifest) -> dict[tuple[str, int], int]:
    return {(tasks.suite, tasks.seed): tasks.suite_version for tasks in manifest.task_sets}


def _named(condition: Condition, manifest: Manifest) -> Json:
    label = manifest.labels.get(condition.id)
    cells = {
        "model_label": label,
        "prompt_label": manifest.prompt_labels.get(condition.prompt),
        "stated_params_b": manifest.sizes.get(label or "") or manifest.sizes.get(condition.name),
    }
    return {name: value for name, value in cells.items() if value}


def _suite_names(folders: Sequence[RunFolder]) -> Iterator[dict[str, str]]:
    """Each folder's suites, renamed `short #2` where an earlier folder has other tasks under their names."""
    variants: dict[str, list[dict[tuple[object, ...], str]]] = {}
    for folder in folders:
        own: dict[str, dict[tuple[object, ...], str]] = {}
        versions = _suite_versions(folder.manifest)
        for planned in folder.planned() if len(folders) > 1 else ():
            version = versions.get((planned.suite, planned.seed))
            name = (version, planned.seed, planned.task_id, planned.mode, planned.variant)
            own.setdefault(planned.suite, {})[name] = planned.scenario
        names = {}
        for suite, scenarios in own.items():
            known = variants.setdefault(suite, [])
            agrees = [all(seen.get(key, id_) == id_ for key, id_ in scenarios.items()) for seen in known]
            if not any(agrees):
                known.append({})
            index = [*agrees, True].index(True)
            known[index] |= scenarios
            names[suite] = f"{suite} #{index + 1}" if index else suite
        yield names


def _folder_names(versions: list[Version]) -> list[str]:
    paths = [version.folders[0].path.resolve() for version in versions]
    unique = len({path.name for path in paths}) == len(paths)
    return distinct(path.name if unique else f"{path.parent.name}/{path.name}" for path in paths)


def joined(folders: Sequence[RunFolder]) -> list[Version]:
    """Where two folders hold a trial with other results, or label it differently, each keeps its own."""
    found: dict[tuple[object, ...], list[Version]] = defaultdict(list)
    for folder, suite_names in zip(folders, _suite_names(folders), strict=True):
        own: dict[tuple[object, ...], tuple[Condition, list[Json]]] = {}
        for condition, row in _rows(folder):
            row["suite"] = suite_names.get(row["suite"], row["suite"])
            own.setdefault((condition.id, row["suite"], row["suite_version"]), (condition, []))[1].append(row)
        manifest = folder.manifest
        order = {key: place for place, key in enumerate(manifest.conditions)}
        for key, (condition, rows) in sorted(own.items(), key=lambda item: order.get(str(item[0][0]), 0)):
            named = _named(condition, manifest)
            agreeing = [known for known in found[key] if known.agrees_with(rows, named.get("model_label"))]
            if not agreeing:
                found[key].append(Version(condition))
            version = (agreeing or found[key][-1:])[0]
            version.add(rows, named, folder)
            version.superseded |= condition.id in _superseded(manifest)
    for versions in found.values():
        for version, name in zip(versions, _folder_names(versions), strict=True):
            for row in version.rows.values():
                row |= version.named
                if len(versions) > 1:
                    row["settings"] = json.dumps(json.loads(row["settings"]) | {FOLDER: name}, sort_keys=True)
    return [version for versions in found.values() for version in versions]


def _total(payments: list[Spent]) -> Spent:
    return reduce(Spent.plus, payments, Spent())


def _spent_by_copies(copies: list[RunFolder]) -> dict[str, Spent]:
    """A copy's payments begin as its original's do. A packed one has only the totals."""
    payments: dict[int, bytes] = {}
    packed = []
    for folder in copies:
        log = Log(folder.path.absolute() / SPENT)
        if log.packed_path.exists():
            packed.append(folder.spent())
        else:
            lines = [entry.data for entry in log]
            histories = accumulate(map(hash, lines), lambda before, line: hash((before, line)))
            payments |= dict(zip(histories, lines, strict=True))
    by_model = defaultdict(list)
    for model, paid in map(read_payment, payments.values()):
        by_model[model].append(paid)
    totals = {model: _total(paid) for model, paid in by_model.items()}
    for model, paid in (item for spent in packed for item in spent.items()):
        totals[model] = max(totals.get(model, paid), paid)
    return totals


def spent(folders: Sequence[RunFolder]) -> dict[str, Spent]:
    """All that was paid for, by model. Folders are copies if they began at one moment with one trial."""
    copies = defaultdict(list)
    for folder in folders:
        copies[folder.manifest.created, next(folder.planned(), None)].append(folder)
    by_model = defaultdict(list)
    for group in copies.values():
        for model, paid in (_spent_by_copies(group) if len(group) > 1 else group[0].spent()).items():
            by_model[model].append(paid)
    return {model: _total(paid) for model, paid in by_model.items()}
