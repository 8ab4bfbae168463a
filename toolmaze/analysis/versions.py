"""Is a new run worse than an old one? The verdict of `toolmaze compare`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import pandas as pd

from toolmaze.analysis.counting import Sample, mode_groups, numbers
from toolmaze.analysis.estimates import ALPHA, difference
from toolmaze.analysis.frames import SCENARIO
from toolmaze.analysis.matching import counterpart, first_row, listed, players, require_known, what_was_played
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.runs import Run, load
from toolmaze.analysis.sequential import Decision, decide, without_flips
from toolmaze.analysis.shared import beyond, paired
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
_BY_MODE = ["mode", "old", "new", *with_interval("difference"), "tasks"]
_MOST_FLIPS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Task success of `new` less that of `old`, in points, on the scenarios that both have scored.

    `flipped` has each scenario whose success changed, losses first. Where the new run has several conditions,
    this is the comparison with the gravest verdict, and `others` are the rest.
    """

    old: str
    new: str
    margin: float
    by_mode: pd.DataFrame
    flipped: pd.DataFrame
    notes: tuple[str, ...] = ()
    others: tuple["Comparison", ...] = ()

    @property
    def _overall(self) -> "pd.Series[float]":
        return self.by_mode.iloc[-1]

    @property
    def difference(self) -> float:
        return float(self._overall["difference"])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self._overall["difference_low"]), float(self._overall["difference_high"])

    @property
    def tasks(self) -> int:
        return int(self._overall["tasks"])

    @property
    def verdict(self) -> Decision:
        return decide(*self.interval, self.margin)

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    def to_json(self) -> Json:
        names = ("verdict", "difference", "interval", "tasks", "margin", "old", "new", "notes")
        return {name: getattr(self, name) for name in names} | {
            "by_mode": as_records(self.by_mode),
            "flipped": as_records(self.flipped),
            "others": [other.to_json() for other in self.others],
        }

    def _headline(self) -> str:
        low, high = self.interval
        return (
            f"{_SAID[self.verdict].format(margin=self.margin)}: {self.new} less {self.old} is "
            f"{self.difference:+z.1f} points of success (95% interval {low:z.1f} to {high:z.1f}), "
            f"on {counted(self.tasks, 'task')}."
        )

    def _flips(self) -> str:
        if self.flipped.empty:
            return "No scenario flipped."
        lost = int((self.flipped["new"] < self.flipped["old"]).sum())
        first = f" The first {_MOST_FLIPS_SHOWN}:" * (len(self.flipped) > _MOST_FLIPS_SHOWN)
        return f"Scenarios that flipped: {lost:,} got worse, {len(self.flipped) - lost:,} got better.{first}"

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        yield self._headline()
        yield readable(self.by_mode)
        yield self._flips()
        if len(flips := self.flipped.head(_MOST_FLIPS_SHOWN)):
            reasons = [" ".join(str(reason).split()) for reason in flips["reason"]]
            short = [reason if len(reason) <= 70 else f"{reason[:67]}..." for reason in reasons]
            yield readable(flips[["task_id", "mode", "variant", "old", "new"]].assign(reason=short), digits=0)
        yield from self.notes
        for other in self.others:
            yield from other._parts()

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else _aligned(part) for part in self._parts())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False, border=0)
            for part in self._parts()
        )


def _aligned(table: pd.DataFrame) -> str:
    lines = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def checked_margin(margin: float) -> float:
    if not isinstance(margin, int | float) or not 0 <= margin < 100:
        raise UserError(
            f"The margin {margin!r} is out of range. Give points of success, from 0 to below 100."
        )
    return float(margin)


def _by_mode(both: pd.DataFrame, scenarios: pd.DataFrame, alpha: float, is_last: bool) -> Iterator[Json]:
    sample, is_new = Sample(both), both["first"].to_numpy(dtype=bool)
    for mode, group in mode_groups(both["mode"].unique()).items():
        new, old = (sample.average("tsr", sample.in_modes(group) & side) for side in (is_new, ~is_new))
        if new and old:
            found = difference(new, old, alpha=alpha).estimate
            if is_last:
                found = without_flips(
                    found, numbers(scenarios[scenarios["mode"].isin(group)], "change"), alpha
                )
            rates = {"old": old.value * 100, "new": new.value * 100}
            yield {"mode": mode, **rates, **found.columns("difference"), "tasks": new.tasks}


def _by_scenario(both: pd.DataFrame) -> pd.DataFrame:
    """`reason` is the judge's, for a failure of the side that did worse."""
    ordered = both.assign(rate=both["success"].astype(float) * 100).sort_values("success", kind="stable")
    new, old = (
        side.groupby(SCENARIO, dropna=False).agg(rate=("rate", "mean"), reason=("reason", "first"))
        for side in (ordered[ordered["first"]], ordered[~ordered["first"]])
    )
    old.index = new.index  # both are sorted, and an empty variant would not align
    change = (new["rate"] - old["rate"]).round(9)
    reason = new["reason"].where(change < 0, old["reason"])
    table = pd.DataFrame({"old": old["rate"], "new": new["rate"], "reason": reason, "change": change})
    return table.reset_index()


def compared(
    old: pd.DataFrame, new: pd.DataFrame, margin: float, alpha: float, is_last: bool
) -> Comparison | None:
    """Of one condition's `Run.scenario_results` against another's. None if no scenario is scored in both."""
    require_known(new, "new")
    both = paired(new[new["scenario"].isin(old["scenario"])], old[old["scenario"].isin(new["scenario"])])
    if both.empty:
        return None
    notes = []
    for side, rows, kept in (("old", old, both[~both["first"]]), ("new", new, both[both["first"]])):
        if extra := beyond(rows[rows["success"].notna()], kept):
            notes.append(f"Left out, since only the {side} run has a score for them: {extra}.")
    scenarios = _by_scenario(both)
    by_mode = pd.DataFrame(list(_by_mode(both, scenarios, alpha, is_last)), columns=_BY_MODE)
    flipped = scenarios[scenarios["change"] != 0].sort_values("change", kind="stable", ignore_index=True)
    names = (str(rows["condition"].iloc[0]) for rows in (old, new))
    return Comparison(next(names), next(names), margin, by_mode, flipped.drop(columns="change"), tuple(notes))


def _advice(found: Comparison) -> Iterator[str]:
    unseen = 100 * (1 - ALPHA ** (1 / found.tasks))
    if (
        found.verdict == "no worse"
        and unseen > found.margin
        and (found.flipped["new"] > found.flipped["old"]).all()
    ):
        yield (
            "No scenario got worse, so the interval counts each as evidence. A change that breaks whole "
            f"tasks could still cost up to {unseen:.0f} points on tasks that were not played."
        )
    if found.verdict == "cannot tell":
        agree = "The runs agree, but on too few tasks to rule out a loss on others. " * found.flipped.empty
        wider = f", or accept a margin above {-found.interval[0]:.1f}" * (found.interval[0] > -50)
        yield f"{agree}For a verdict, play more tasks on both sides{wider}."


def _with_stops(
    runs: tuple[Run, Run], old: pd.DataFrame, new: pd.DataFrame, margin: float | None, alpha: float
) -> Comparison | None:
    """A run that stopped once it saw a verdict has shown its luckiest side, so its look's level applies."""
    sides, notes, is_last = [old, new], [], True
    # The new run's own looks come first: they are what its command reported.
    for side in (1, 0):
        name = str(sides[side]["condition"].iloc[0])
        if schedule := runs[side].gates.get(name):
            notes = [f"{schedule.describe(name, sides[side])} The intervals allow for those looks."]
            sides[side], look = schedule.seen(sides[side])
            alpha = schedule.alphas[look]
            if side:
                margin = schedule.margin if margin is None else margin
                is_last = look == len(schedule.sizes) - 1
            break
    found = compared(sides[0], sides[1], MARGIN if margin is None else margin, alpha, is_last)
    return found and replace(found, notes=(*notes, *found.notes, *_advice(found)))


def _named(found: Comparison, runs: tuple[Run, Run]) -> Comparison:
    if found.old != found.new:
        return found
    old, new = (", ".join(folder.path.resolve().name for folder in run.folders) for run in runs)
    old, new = (old, new) if old and new and old != new else ("old", "new")
    return replace(found, old=f"{found.old} ({old})", new=f"{found.new} ({new})")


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
    runs = (old if isinstance(old, Run) else load(old), new if isinstance(new, Run) else load(new))
    olds, news = players(runs[0], "old", old_condition), players(runs[1], "new", new_condition)
    matched = [(counterpart(first_row(rows), olds), rows) for rows in news]
    pairs = [(before, after) for before, after in matched if before is not None]
    if not pairs:
        raise UserError(
            f"The old run played {what_was_played(first_row(olds[0]))}, and the new one "
            f"{what_was_played(first_row(news[0]))}. Run both on the same suite, version and start."
        )
    found = []
    for before, after in pairs:
        # Several comparisons share the 5% of false alarms.
        if not (one := _with_stops(runs, before, after, margin, ALPHA / len(pairs))):
            raise UserError(
                f"{listed(after)} and the old {listed(before)} have no scored scenario in common. "
                "Run both to the end, with the same seed and task settings."
            )
        found.append(_named(one, runs))
    gravest, *others = sorted(found, key=lambda one: (list(EXIT_STATUS).index(one.verdict), one.difference))
    notes = [
        f"{listed(rows)} is not compared: the old run lacks its suite."
        for its, rows in matched
        if its is None
    ]
    if others:
        notes.append(f"The intervals are widened, so that all {len(found)} comparisons hold together.")
    for side, run in zip(("old", "new"), runs, strict=True):
        if warning := run.unfinished():
            notes.append(warning.replace("The run", f"The {side} run", 1))
    return replace(gravest, notes=(*gravest.notes, *notes), others=tuple(others))
