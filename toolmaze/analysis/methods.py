"""A methods paragraph, from a run's manifests and its counts."""

import json
from collections.abc import Iterable, Iterator

import pandas as pd

from toolmaze.analysis.conditions import AGENT_CODE, CONTEST, FOLDER, SERVER, SUITE_CODE, leaves, of_guards
from toolmaze.analysis.frames import TASK, of_families
from toolmaze.analysis.runs import Run
from toolmaze.analysis.stopping import SPENDING_POWER
from toolmaze.records import Json
from toolmaze.registry import plain_name, shipped_suites
from toolmaze.store import Manifest
from toolmaze.text.english import counted, with_and

_FORMATS = {"native": "native tool calls", "json": "tool calls as schema-constrained JSON"}
_SETTINGS = {
    "temperature": "temperature {:g}",
    "max_tokens": "at most {:,} output tokens a reply",
    "max_steps": "at most {} steps",
}
_SCORING = (
    "Success is judged on the end state, except where the paper's judge is named. Rates are means over "
    "levels and modes, and recovery cost is averaged over episodes that met a fault. The metrics follow Zhu "
    "et al. (arXiv 2606.05806) on different tasks, so scores are not comparable with the published ones."
)
_STARTED_AT_THE_FAULT = (
    "These episodes started at the fault: a script played each task up to and including the first faulty "
    "call (in P0, the same call with its clean result), and the agent took over with that history."
)
_SEQUENTIAL = (
    f"Looks were at whole tasks in a seeded order balanced by level, and spent a two-sided 5% as the share "
    f"of tasks to the power {SPENDING_POWER}. Only that verdict's interval allows for the looks."
)
_STATISTICS = (
    "Intervals are 95% and clustered by task (for rates, Wilson's at the effective sample size). "
    "Comparisons are paired by task, with Holm's correction over each table."
)


def _listed(items: Iterable[object]) -> str:
    return with_and(dict.fromkeys(map(str, items)))


def _named(noun: str, items: Iterable[object]) -> str:
    unique = sorted(set(map(str, items)))
    return f"{noun}{'s' * (len(unique) != 1)} {_listed(unique)}"


def _software(manifests: list[Manifest]) -> Iterator[str]:
    versions: dict[str, list[str]] = {}
    for written_by in (entry for manifest in manifests for entry in manifest.versions):
        for package, version in written_by.items():
            versions.setdefault(package, []).append(version)
    if versions:
        used = _listed(f"{package} {'/'.join(dict.fromkeys(seen))}" for package, seen in versions.items())
        yield f"The run began on {min(manifest.created for manifest in manifests)[:10]}, with {used}."


def _coverage(rows: pd.DataFrame) -> str:
    return f"at {_named('level', rows['level'])}, in {_named('mode', rows['mode'])}"


def _contest(rows: pd.DataFrame) -> Iterator[str]:
    """What one suite's conditions have a score for, and each that has less."""
    first, repeats = rows.iloc[0], rows["repeat"].nunique()
    tasks = len(rows.drop_duplicates(TASK))
    whose = "ToolMaze's" if plain_name(first["suite"]).partition(" #")[0] in shipped_suites() else "our own"
    yield (
        f"We used {counted(tasks, 'task')} of {whose} {first['suite']} suite "
        f"(version {first['suite_version']}, {_named('seed', rows['seed'])}), {_coverage(rows)}, "
        f"{'once' if repeats == 1 else f'up to {repeats} times'} each."
    )
    if first["start"] == "fault":
        yield _STARTED_AT_THE_FAULT
    fewer = []
    for name, own in rows.groupby("condition"):
        own_tasks = len(own.drop_duplicates(TASK))
        if (own_tasks, _coverage(own)) != (tasks, _coverage(rows)):
            fewer.append(f"{name} was scored only on {counted(own_tasks, 'task')}, {_coverage(own)}")
    if fewer:
        yield f"{'; '.join(fewer)}."
        yield "Rankings, comparisons and fits use only the scenarios that their sides share."


def _tasks(results: pd.DataFrame, manifests: list[Manifest]) -> Iterator[str]:
    scored = results[results["success"].notna()]
    for _, rows in scored.groupby(CONTEST):
        subjects = rows[rows["player"] != "reference"]
        yield from _contest(subjects if len(subjects) else rows)
    described = ("tasks_per_level", "levels", "modes")
    options = [
        f"{name}={value}"
        for manifest in manifests
        for tasks_run in manifest.task_sets
        for name, value in tasks_run.selection.items()
        if value and name not in described and name not in tasks_run.suite
    ]
    if options:
        yield f"Tasks were selected with {_listed(options)}."


def _setting(name: str, value: object) -> str:
    if value is None:
        return f"no {name} sent"
    if name in (AGENT_CODE, SUITE_CODE):
        return f"{'source' if name == AGENT_CODE else 'tools'} digest {value}"
    return _SETTINGS[name].format(value) if name in _SETTINGS else f"{name.split('.', 1)[-1]} {value}"


def _players_own(settings: str) -> str:
    own = leaves(json.loads(settings))
    unsaid = (key for key in own if of_guards(key) or key.rsplit(".", 1)[-1] == SERVER or key == FOLDER)
    return json.dumps({key: own[key] for key in sorted(own.keys() - set(unsaid))})


def _critics(results: pd.DataFrame) -> list[str]:
    return [name for text in results["settings"].unique() if (name := json.loads(text).get("critic.name"))]


def _players(results: pd.DataFrame) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    played = results[results["player"] != "reference"].drop_duplicates("condition")
    played = played.assign(
        own=played["settings"].map(_players_own), shown=played["prompt_label"].fillna(played["prompt"])
    )
    keys = ["model", "model_label", "player", "tool_format", "own"]
    for (name, label, player, tool_format, own), rows in played.fillna(dict.fromkeys(keys, "")).groupby(keys):
        settings = [_setting(*item) for item in json.loads(str(own)).items()]
        if player == "model":
            settings.insert(0, _FORMATS[str(tool_format)])
        if player == "model" or (rows["prompt"] != "standard").any():
            settings.insert(0, f"{_listed(sorted(rows['shown']))} prompt")
        who = str(name) if player == "model" else f"the agent {name}"
        alike.setdefault("; ".join(settings), []).append(who + f" as {label}" * bool(label and label != name))
    for settings_used, names in alike.items():
        yield f"We ran {_listed(names)} ({settings_used})."
    if guards := list(results["guards"].dropna()):
        critic = f", with {_listed(critics)} as the critic" if (critics := _critics(results)) else ""
        yield f"Guarded conditions used {_listed(sorted(guards))}{critic}."
    if helps := list(results["error_help"].dropna()):
        yield f"Some conditions added {_listed(sorted(helps))} to error messages."
    if scripted := list(results.loc[results["player"] == "reference", "model"]):
        yield f"For reference we ran the scripted {_named('agent', scripted)}; no model is behind those."


def _prompts(run: Run, results: pd.DataFrame) -> Iterator[str]:
    given = results[(results["player"] != "reference") & (results["prompt"] != "standard")]
    for row in given.drop_duplicates("prompt").to_dict("records"):
        if text := run.conditions[row["condition"]].prompt_text:
            name = row["prompt_label"] if pd.notna(row["prompt_label"]) else row["prompt"]
            yield f'The {name} prompt was our own: "{text.strip()}"'
    for name, rows in given[given["player"] == "agent"].groupby("condition"):
        if ignored := sum(episode.ignored_prompt for episode in run.episodes.take(rows.index)):
            yield f"{name!s} never read its prompt in {ignored:,} of {counted(len(rows), 'episode')}."


def _served(results: pd.DataFrame, manifests: list[Manifest]) -> Iterator[str]:
    for model in sorted(set(results["model"])):
        records = [manifest.served.get(model, {}) for manifest in manifests]
        snapshots, hosts, adapted = (
            list(dict.fromkeys(item for record in records for item in record.get(key, ())))
            for key in ("snapshots", "hosts", "adapted")
        )
        who = [f"as {_listed(snapshots)}"] * bool(snapshots) + [f"from {_listed(hosts)}"] * bool(hosts)
        if who:
            mixed = ", so its results mix more than one" * (max(len(snapshots), len(hosts)) > 1)
            yield f"{model} answered {' '.join(who)}{mixed}."
        if adapted:
            yield f"For {model}, {'; '.join(adapted)}."


def _stops(run: Run) -> Iterator[str]:
    yield from run.stops()
    if run.gates:
        yield _SEQUENTIAL


def _facts(facts: Json) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {f'[{_facts(value)}]' if isinstance(value, dict) else value}"
        for name, value in facts.items()
        if value is not None
    )


def _provenance(results: pd.DataFrame, manifests: list[Manifest]) -> Iterator[str]:
    """What the local models that played have in common is said once."""
    played = {*results["model"], *_critics(results)}
    served = [
        (model, facts)
        for manifest in manifests
        for model, facts in manifest.provenance.items()
        if facts and (model in played or model.rpartition(" (")[0] in played)  # settings follow a name
    ]
    if not served:
        return
    shared = {
        name: value
        for name, value in served[0][1].items()
        if all(facts.get(name) == value for _, facts in served)
    }
    yield f"Local models ran on llama.cpp ({_facts(shared)})."
    own = (
        _facts({name: value for name, value in facts.items() if name not in shared}) for _, facts in served
    )
    if distinct := [text for text in dict.fromkeys(own) if text]:
        yield f"They were: {'; '.join(distinct)}."


def _completeness(run: Run) -> Iterator[str]:
    totals = run.completeness()[["planned", "scored", "errored", "pending"]].sum()
    parts = [f"{totals['scored']:,} were scored"]
    if totals["errored"]:
        parts.append(f"{totals['errored']:,} ended in an error of the provider or the task (not scored)")
    if totals["pending"]:
        parts.append(f"{totals['pending']:,} did not run")
    yield f"Of {counted(totals['planned'], 'planned episode')}, {_listed(parts)}."
    results = run.results()
    if mended := results["repairs"].sum():
        yield f"Malformed replies were repaired {counted(mended, 'time')}."
    if (results["paid_calls"] < results["model_calls"]).any():
        yield "Identical requests, such as a task's modes before the fault, shared one reply."


def _imported(traces: pd.DataFrame) -> Iterator[str]:
    if len(traces):
        yield (
            f"We imported {counted(len(traces), 'trace')} of {_listed(traces['model'])}, on "
            f"{counted(traces['task_id'].nunique(), 'task')}. A trace's success is its recorded reward, or "
            "else its agreement with a reference."
        )


def methods(run: Run) -> str:
    """Plain text that says what was run, how, and how it was analysed. It holds users' names: escape it."""
    results, manifests = run.results(), run.manifests
    imported = of_families(results, "imported")
    played, traces = results[~imported], results[imported]
    sentences = [
        *_tasks(played, manifests),
        *_players(played),
        *_prompts(run, played),
        *_served(played, manifests),
        *_provenance(played, manifests),
        *_software(manifests),
    ]
    sentences += [
        *_imported(traces),
        *_completeness(run),
        *_stops(run),
        *[_SCORING] * bool(len(played)),
        _STATISTICS,
    ]
    return " ".join(sentences)
