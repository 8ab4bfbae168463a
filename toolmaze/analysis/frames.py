"""One row per episode."""

import json
from collections.abc import Iterable, Iterator

import pandas as pd

from toolmaze.analysis.labels import distinct, labels, short_names
from toolmaze.analysis.moves import move_after
from toolmaze.analysis.settings import LABELS, SETTINGS, condition_row, without_addresses
from toolmaze.faults import hits
from toolmaze.records import UNSCORED, Episode, Json, Scenario, Verdict, content_id
from toolmaze.registry import plain_name, shipped, shipped_family, shipped_suites
from toolmaze.scoring import score
from toolmaze.store import Condition, Planned

__all__ = ["short_names"]  # figures name models as the labels do

TASK = ["suite", "seed", "level", "task_id"]
SCENARIO = [*TASK, "mode", "variant"]
ORDER = ["condition", *SCENARIO, "repeat"]

COLUMNS = {
    "task_id": "str",
    "level": "str",
    "mode": "str",
    "repeat": "Int64",
    "model": "str",
    "prompt": "str",
    "outcome": "str",
    "success": "Int64",
    "success_paper": "Int64",
    "success_exact": "Int64",
    "hits": "Int64",
    "recovered": "Int64",
    "recovered_paper": "Int64",
    "recovery_cost": "float64",
    "recovery_cost_paper": "float64",
    "model_calls": "Int64",
    "tool_calls": "Int64",
    "cost_usd": "float64",
    "paid_usd": "float64",
    "paid_calls": "Int64",
    "prompt_tokens": "Int64",
    "completion_tokens": "Int64",
    "guard_calls": "Int64",
    "guard_model_calls": "Int64",
    "repairs": "Int64",
    "repair_kinds": "str",
    "fault_kind": "str",
    "reason": "str",
    "condition": "str",
    "player": "str",
    "suite": "str",
    "suite_version": "Int64",
    "seed": "Int64",
    "guards": "str",
    "tool_format": "str",
    "error_help": "str",
    "settings": "str",
    "trial_id": "str",
    "family": "str",
    "variant": "str",
    "start": "str",
    "first_move": "str",
    "twin_success": "Int64",
    "duplicates": "Int64",
    "conduct": "str",
    "model_label": "str",
    "prompt_label": "str",
    "stated_params_b": "float64",
    "matches_clean": "Int64",
    "false_claim": "Int64",
    "needs_reading": "Int64",
    "judge_model": "str",
    "judge_cost_usd": "float64",
    "judge_paid_usd": "float64",
}
_DEFAULTS = {"start": "beginning"}


def pending_row(planned: Planned, condition: Condition, suite_version: int | None) -> Json:
    """A trial that has no episode yet."""
    place = {name: getattr(planned, name) for name in ("task_id", "level", "mode", "seed", "repeat")}
    place |= {"variant": planned.variant or None, "suite_version": suite_version}
    return {"trial_id": planned.trial, **place, **condition_row(condition)}


def scenario_key(scenario: Scenario) -> str:
    """Equal where two runs played the same thing. In a user's own suite, the tools may be the change."""
    if plain_name(scenario.suite) in shipped_suites():
        return scenario.id
    return content_id(scenario.model_dump(include={*SCENARIO, "suite_version", "request"}))


def _met(episode: Episode, verdict: Verdict) -> Iterator[Json]:
    met, scenario = hits(episode.events), episode.scenario
    # Only a shipped family is asked, so that a run reads the same with and without a user's code.
    family = shipped_family(scenario)
    recovered: tuple[bool | None, ...] = verdict.each_recovered
    if len(recovered) != len(met):
        all_alike = verdict.recovered in (0, len(met))
        recovered = (bool(verdict.recovered) if all_alike else None,) * len(met)
    for (index, fault), was_recovered in zip(met, recovered, strict=True):
        event = episode.events[index]
        yield {
            "kind": fault.kind,
            "domain": family.domain_of(scenario, event.tool) if family else None,
            "tool": event.tool,
            "step": event.step,
            "recovered": was_recovered,
            "first_move": None if episode.outcome in UNSCORED else move_after(episode, index, fault),
        }


def episode_row(episode: Episode) -> Json:
    """Beside its columns, the row has its `scenario_key`, and in `met` a dict for each fault met."""
    trial, usage, verdict = episode.trial, episode.usage, score(episode)
    condition, repairs, met = Condition.of(trial), usage.repairs, list(_met(episode, verdict))
    reading = episode.reading
    return {
        "trial_id": trial.id,
        "repeat": trial.repeat,
        **trial.scenario.model_dump(include={"family", "task_id", "level", "mode", "seed", "suite_version"}),
        "variant": trial.scenario.variant or None,
        **condition_row(condition),
        **verdict.model_dump(),
        **usage.model_dump(),
        "outcome": episode.outcome,
        "reason": without_addresses(verdict.reason, condition)
        if episode.outcome in UNSCORED
        else verdict.reason,
        "tool_calls": sum(event.by != "script" for event in episode.events),
        "guard_calls": sum(event.by == "guard" for event in episode.events),
        "repairs": sum(repairs.values()) if repairs or trial.model else None,
        "repair_kinds": json.dumps(repairs, sort_keys=True) if repairs else None,
        "fault_kind": "+".join(hit["kind"] for hit in met) or None,
        "first_move": met[0]["first_move"] if met else None,
        "judge_model": reading.model.name if reading else None,
        "judge_cost_usd": reading.usage.cost_usd if reading else None,
        "judge_paid_usd": reading.usage.paid_usd if reading else None,
        "met": met,
        "scenario": scenario_key(trial.scenario),
    }


def _encodable(text: str | None) -> str | None:
    """A model's reply can hold half a surrogate pair, which no file or Arrow column takes."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()


def frame(rows: Iterable[Json]) -> pd.DataFrame:
    """The rows, typed, labelled with their condition, and in an order that no run's timing affects."""
    columns: dict[str, list[object]] = {name: [] for name in COLUMNS}
    for row in rows:
        for name, values in columns.items():
            value = row.get(name, _DEFAULTS.get(name))
            values.append(_encodable(value) if isinstance(value, str) else value)
    # An edited prompt can keep its label.
    prompts = list(zip(columns["prompt"], columns["prompt_label"], strict=True))
    labelled = list(dict.fromkeys(pair for pair in prompts if pair[1]))
    shown = dict(zip(labelled, distinct(str(label) for _, label in labelled), strict=True))
    columns["prompt_label"] = [shown.get(pair) for pair in prompts]
    naming = [*SETTINGS, *LABELS]
    keys = list(zip(*(columns[name] for name in naming), strict=True))
    conditions = list(dict.fromkeys(keys))
    names = labels([dict(zip(naming, key, strict=True)) for key in conditions])
    label_of = dict(zip(conditions, names, strict=True))
    columns["condition"] = [label_of[key] for key in keys]
    typed = pd.DataFrame({name: pd.Series(values, dtype=COLUMNS[name]) for name, values in columns.items()})
    return with_twin_success(typed.sort_values([*ORDER, "trial_id"], ignore_index=True))


def with_all_columns(results: pd.DataFrame) -> pd.DataFrame:
    """Results that an earlier version saved lack the columns that came since."""
    if not (missing := [name for name in COLUMNS if name not in results]):
        return results
    added = {name: pd.Series(_DEFAULTS.get(name), results.index, COLUMNS[name]) for name in missing}
    return with_twin_success(results.assign(**added)) if "twin_success" in added else results.assign(**added)


def is_scored(results: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows were played to an end that is the agent's doing. Their scores can still be unknown."""
    return results["outcome"].notna() & ~results["outcome"].isin(UNSCORED)


def is_unknown(results: pd.DataFrame, column: str) -> "pd.Series[bool]":
    """Which rows should have this score, and lack it. Any other empty cell does not apply to its row."""
    if column not in ("success", "recovered", "duplicates", "false_claim"):
        return pd.Series(False, results.index)
    lacking = results[column].isna() & is_scored(results)
    if column == "recovered":
        return lacking & results["hits"].fillna(0).gt(0).astype(bool)
    if column == "false_claim":
        return lacking & results["outcome"].eq("answered")
    return lacking


def by_data(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of `TASK`. A task that asks about another's data is named as that one."""
    tasks = rows[TASK].copy()
    for name in rows["suite"].dropna().unique():
        suite = shipped_suites().get(plain_name(name))
        for level, source in suite.same_data.items() if suite else ():
            again = (rows["suite"].eq(name) & rows["level"].eq(level)).to_numpy(dtype=bool)
            tasks.loc[again, "task_id"] = rows.loc[again, "task_id"].str.replace(level, source).to_numpy()
            tasks.loc[again, "level"] = source
    return tasks


def of_families(results: pd.DataFrame, trait: str) -> "pd.Series[bool]":
    """Which rows are of a family with this trait of `Family`. One that does not ship has the defaults."""
    return results["family"].isin([family.name for family in shipped() if getattr(family, trait)])


def twins(results: pd.DataFrame) -> dict[int, int]:
    """For the row of each faulted episode, the row of the same trial without a fault, where it was run."""
    keys = results.groupby(["condition", *TASK, "repeat"], dropna=False).ngroup()
    is_clean = results["mode"] == "P0"
    # Of several clean scenarios, the one that is no variant is the twin.
    twin = results[is_clean].reindex(columns=["variant"]).sort_values("variant", kind="stable").index
    clean = dict(zip(keys[twin], twin, strict=True))
    faulted = zip(results.index[~is_clean], keys[~is_clean], strict=True)
    return {row: clean[key] for row, key in faulted if key in clean}


def with_twin_success(results: pd.DataFrame, success: str = "success") -> pd.DataFrame:
    """`twin_success` is a faulted episode's success where its clean twin succeeded, and else empty."""
    rows = results.reset_index(drop=True)
    solved = rows[success].fillna(0).to_numpy(dtype=bool)
    counted = [row for row, clean in twins(rows).items() if solved[clean]]
    return results.assign(twin_success=rows[success].astype("Int64").where(rows.index.isin(counted)).array)
