"""Is a new run worse than an old one? The verdict of `toolmaze compare`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from toolmaze.analysis.conditions import CONTEST, FOLDER, SERVER
from toolmaze.analysis.counting import beyond, numbers, with_interval
from toolmaze.analysis.differences import Paired
from toolmaze.analysis.estimates import ALPHA, Estimate
from toolmaze.analysis.frames import SCENARIO, is_scored, is_unknown
from toolmaze.analysis.runs import Run, load
from toolmaze.analysis.stopping import Decision, decide, without_flips
from toolmaze.analysis.tables import as_records, readable
from toolmaze.errors import UserError
from toolmaze.records import Json
from toolmaze.text.english import counted

MARGIN = 5.0
# The gravest first.
EXIT_STATUS: dict[Decision, int] = {"worse": 3, "cannot tell": 4, "no worse": 0, "better": 0}
_SAID: dict[Decision, str] = {
    "better": "Better",
    "no worse": "No worse than the margin of {margin:g} points",
    "worse": "Worse",
    "cannot tell": "Cannot tell, at a margin of {margin:g} points",
}
_MOST_FLIPS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Task success of `new` less that of `old`, in points, on the scenarios that both have scored.

    `flipped` has each scenario whose success changed, losses first. Where the new run has several conditions,
    this is the comparison with the gravest verdict, and `others` are the rest.
    """

    verdict: Decision
    difference: float
    interval: tuple[float, float]
    tasks: int
    margin: float
    old: str
    new: str
    notes: tuple[str, ...]
    by_mode: pd.DataFrame
    flipped: pd.DataFrame
    others: tuple["Comparison", ...] = ()

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    def to_json(self) -> Json:
        tables = {"by_mode": as_records(self.by_mode), "flipped": as_records(self.flipped)}
        return vars(self) | tables | {"others": [other.to_json() for other in self.others]}

    def _parts(self) -> Iterator[str]:
        low, high = self.interval
        yield (
            f"{_SAID[self.verdict].format(margin=self.margin)}: {self.new} less {self.old} is "
            f"{self.difference:+z.1f} points of success (95% interval {low:z.1f} to {high:z.1f}), "
            f"on {counted(self.tasks, 'task')}."
        )
        yield readable(self.by_mode).to_string(index=False)
        if flips := len(self.flipped):
            lost = (self.flipped["new"] < self.flipped["old"]).sum()
            first = f" The first {_MOST_FLIPS_SHOWN}:" if flips > _MOST_FLIPS_SHOWN else ""
            yield f"Scenarios that flipped: {lost:,} got worse, {flips - lost:,} got better.{first}"
            columns = ["task_id", "mode", "variant", "old", "new", "reason"]
            shown = readable(self.flipped[columns].head(_MOST_FLIPS_SHOWN), digits=0)
            yield shown.to_string(index=False, max_colwidth=80)
        else:
            yield "No scenario flipped."
        yield from self.notes
        for other in self.others:
            yield from other._parts()

    def __repr__(self) -> str:
        return "\n\n".join(self._parts())


def compare(
    old: Run | str | Path,
    new: Run | str | Path,
    margin: float | None = None,
    *,
    old_condition: str | None = None,
    new_condition: str | None = None,
) -> Comparison:
    """Whether the run `new` is better than `old`, no worse than `margin` points, or worse.

    `margin` is 5, or that of the `--against` with which `new` was run. Each condition of `new` is held
    against its like in `old`, unless `old_condition` and `new_condition` choose by name.
    """
    margin = None if margin is None else checked_margin(margin)
    old, new = (run if isinstance(run, Run) else load(run) for run in (old, new))
    olds, pairs, notes = players(old, "old", old_condition), [], []
    for rows in (news := players(new, "new", new_condition)):
        if (before := counterpart(_first(rows), olds)) is None:
            notes.append(f"{_listed(rows)} is not compared: the old run lacks its suite.")
        else:
            pairs.append((before, rows))
    if not pairs:
        raise other_tasks(olds, _first(news[0]))
    # Several comparisons share the 5% of false alarms.
    found = [_as_stopped(old, new, *pair, margin, ALPHA / len(pairs)) for pair in pairs]
    gravest, *others = sorted(found, key=lambda one: (list(EXIT_STATUS).index(one.verdict), one.difference))
    if others:
        notes.append(f"The intervals are widened, so that all {len(found)} comparisons hold together.")
    for side, run in (("old", old), ("new", new)):
        if warning := run.unfinished():
            notes.append(warning.replace("The run", f"The {side} run", 1))
    return replace(gravest, notes=(*gravest.notes, *notes), others=tuple(others))


def checked_margin(margin: float) -> float:
    if not isinstance(margin, int | float) or not 0 <= margin < 100:
        raise UserError(
            f"The margin {margin!r} is out of range. Give points of success, from 0 to below 100."
        )
    return float(margin)


def _as_stopped(
    old: Run, new: Run, before: pd.DataFrame, after: pd.DataFrame, margin: float | None, alpha: float
) -> Comparison:
    """A run that stopped once it saw a verdict has shown its luckiest side, so its look's level applies."""
    old_name, new_name = before["condition"].iloc[0], after["condition"].iloc[0]
    notes, is_last = [], True
    if schedule := new.gates.get(new_name):
        notes.append(f"{schedule.describe(new_name, after)} The intervals allow for those looks.")
        after, look = schedule.seen(after)
        alpha, is_last = schedule.alphas[look], look == len(schedule.sizes) - 1
        margin = schedule.margin if margin is None else margin
    elif schedule := old.gates.get(old_name):
        notes.append(f"{schedule.describe(old_name, before)} The intervals allow for those looks.")
        before, look = schedule.seen(before)
        alpha = schedule.alphas[look]
    found = compared(before, after, MARGIN if margin is None else margin, alpha, is_last)
    if found is None:
        raise UserError(
            f"'{new_name}' and the old '{old_name}' have no scored scenario in common. "
            "Run both to the end, with the same seed and task settings."
        )
    if old_name == new_name:
        places = [", ".join(folder.path.resolve().name for folder in run.folders) for run in (old, new)]
        old_place, new_place = places if all(places) and places[0] != places[1] else ("old", "new")
        found = replace(found, old=f"{old_name} ({old_place})", new=f"{new_name} ({new_place})")
    return replace(found, notes=(*notes, *found.notes, *_advice(found)))


def compared(
    old: pd.DataFrame, new: pd.DataFrame, margin: float, alpha: float, is_last: bool
) -> Comparison | None:
    """Of one condition's `Run.scenario_results` against another's. None if no scenario is scored in both."""
    pair = Paired(new[new["scenario"].isin(old["scenario"])], old[old["scenario"].isin(new["scenario"])])
    if pair.rows.empty:
        return None
    kept = {"old": pair.rows[~pair.rows["first"]], "new": pair.rows[pair.rows["first"]]}
    notes = []
    for side, rows in (("old", old), ("new", new)):
        require_known(rows, side)
        if extra := beyond(rows[is_scored(rows)], kept[side]):
            notes.append(f"Left out, since only the {side} run has a score for them: {extra}.")
    scenarios, by_mode = _by_scenario(kept["old"], kept["new"]), []
    for mode, group in pair.modes.items():
        row = pair.difference("tsr", group, alpha)
        found = Estimate(row["difference"], row["difference_low"], row["difference_high"])
        if is_last:
            found = without_flips(found, numbers(scenarios[scenarios["mode"].isin(group)], "change"), alpha)
        rates = {"mode": mode, "old": row["baseline_value"], "new": row["value"]}
        by_mode.append(rates | found.columns("difference", scale=1) | {"tasks": int(row["tasks"])})
    flipped = scenarios[scenarios["change"] != 0].sort_values("change", kind="stable", ignore_index=True)
    value, low, high = (float(by_mode[-1][name]) for name in with_interval("difference"))  # over all modes
    return Comparison(
        verdict=decide(low, high, margin),
        difference=value,
        interval=(low, high),
        tasks=int(by_mode[-1]["tasks"]),
        margin=margin,
        old=old["condition"].iloc[0],
        new=new["condition"].iloc[0],
        notes=tuple(notes),
        by_mode=pd.DataFrame(by_mode),
        flipped=flipped.drop(columns="change"),
    )


def _by_scenario(*sides: pd.DataFrame) -> pd.DataFrame:
    """`reason` is the judge's, for a failure of the side that did worse."""
    old, new = (
        rows.assign(rate=numbers(rows, "success") * 100)
        .sort_values("rate", kind="stable")
        .groupby(SCENARIO, dropna=False, as_index=False)
        .agg(rate=("rate", "mean"), reason=("reason", "first"))
        for rows in sides
    )
    change = (new["rate"] - old["rate"]).round(9)
    reason = new["reason"].where(change < 0, old["reason"])
    return new[SCENARIO].assign(old=old["rate"], new=new["rate"], reason=reason, change=change)


def _advice(found: Comparison) -> Iterator[str]:
    unseen = 100 * (1 - ALPHA ** (1 / found.tasks))
    nothing_lost = (found.flipped["new"] > found.flipped["old"]).all()
    if found.verdict == "no worse" and unseen > found.margin and nothing_lost:
        yield (
            "No scenario got worse, so the interval counts each as evidence. A change that breaks whole "
            f"tasks could still cost up to {unseen:.0f} points on tasks that were not played."
        )
    if found.verdict == "cannot tell":
        if found.flipped.empty:
            yield "The runs agree, but on too few tasks to rule out a loss on others."
        wider = f", or accept a margin above {-found.interval[0]:.1f}" if found.interval[0] > -50 else ""
        yield f"For a verdict, play more tasks on both sides{wider}."


def require_known(rows: pd.DataFrame, side: str) -> None:
    """A verdict on the known rest could pass a change that broke just the others."""
    if count := int(is_unknown(rows, "success").sum()):
        raise UserError(
            f"Success is unknown in {counted(count, 'episode')} of the {side} run, so there is no verdict. "
            "Give each task a check, or have --judge MODEL read the answers."
        )


def players(run: Run, side: str, chosen: str | None = None) -> list[pd.DataFrame]:
    """The rows of each condition that a run is about: scripted agents only where nobody else played."""
    results = run.scenario_results()
    if chosen is not None:
        if chosen not in set(results["condition"]):
            raise UserError(f"The {side} run has no condition '{chosen}'. It has {_listed(results)}.")
        results = results[results["condition"] == chosen]
    elif (results["player"] != "reference").any() or any(one.model for one in run.conditions.values()):
        results = results[results["player"] != "reference"]
    if not is_scored(results).any():
        raise UserError(f"The {side} run has no scored episode to compare. Finish it first.")
    found = [rows for _, rows in results.groupby("condition")]
    return [rows for rows in found if not _is_given_up(rows)] or found


def _is_given_up(rows: pd.DataFrame) -> bool:
    """Whether the condition can give no verdict, and its code has been mended since."""
    return bool(
        rows["superseded"].all() and (rows["success"].isna().all() or is_unknown(rows, "success").any())
    )


def counterpart(new: Json, olds: list[pd.DataFrame]) -> pd.DataFrame | None:
    """The old condition to hold a new one against, given a row of it. None if none played such tasks."""
    rivals = [rows for rows in olds if all(rows[name].iloc[0] == new[name] for name in CONTEST)]
    if len(rivals) < 2:
        return rivals[0] if rivals else None
    traits = [_likeness(_first(rows)) for rows in rivals]
    for place, wanted in enumerate(_likeness(new | {"superseded": False})):
        alike = [rows for rows, its in zip(rivals, traits, strict=True) if its[place] == wanted]
        if len(alike) == 1:
            return alike[0]
    raise UserError(
        f"The old run has several conditions that '{new['condition']}' could be held against: "
        f"{_listed(pd.concat(rivals))}. "
        "Choose one with `toolmaze compare OLD NEW --old-condition NAME`, on a run made without --against."
    )


def _likeness(row: Json) -> list[object]:
    """What two runs' conditions are matched by, the surest first."""
    settings = json.loads(row["settings"])
    asked = {key: settings[key] for key in settings if key not in (SERVER, FOLDER) and "code." not in key}
    how = [row[name] for name in ("prompt", "guards", "tool_format", "error_help")]
    who, label = row["model"], row["model_label"] or row["model"]
    exact = [(label, how, settings), (who, how, settings), (label, how, asked), (who, how, asked)]
    return [*exact, (label, how, asked, row["superseded"]), (who, how), how[1:]]


def other_tasks(olds: list[pd.DataFrame], new: Json) -> UserError:
    played = "version {suite_version} of {suite} from the {start}".format_map
    return UserError(
        f"The old run played {played(_first(olds[0]))}, and the new one {played(new)}. "
        "Run both on the same suite, version and start."
    )


def _first(rows: pd.DataFrame) -> Json:
    return as_records(rows[:1])[0]


def _listed(rows: pd.DataFrame) -> str:
    return "; ".join(f"'{name}'" for name in rows["condition"].unique()) or "none"
