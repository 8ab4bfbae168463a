"""How fast success and recovery grow with size, and how firm that is."""

from collections.abc import Mapping
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import choose, numbers
from toolmaze.analysis.estimates import Estimate
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.scaling.inputs import read_points
from toolmaze.analysis.scaling.lines import FLAT, Interval, Line, Ratio, slope_ratio
from toolmaze.analysis.tables import as_records
from toolmaze.errors import UserError
from toolmaze.records import Json

MIN_SIZES = 3
EDGE = 5  # a rate within this many points of 0 or 100 is at the floor or the ceiling
MEASURES = ("prr", "twin_success", "shared_twin_success")  # of recovery
NAMES = {
    "tsr": "clean-task TSR",
    "prr": "mean PRR",
    "twin_success": "twin success",
    "shared_twin_success": "twin success on the tasks that all solve",
}
_UNDEFINED = {
    "tsr": "a model that played no clean task has none",
    "prr": "a model that never meets a fault has none",
    "twin_success": "a model that solves no clean task has none",
    "shared_twin_success": "there is none unless every model solves one same task",
}
_WITHOUT = {
    "prr": "its PRR is undefined, as when a model never meets the fault",
    "twin_success": "its twin success is undefined, as when a model solves no clean task",
}


def _obstacle(points: pd.DataFrame, metric: str) -> str | None:
    """Why a metric can have no line. With one model off the edge, a line would show its size and no trend."""
    rates = points[metric].dropna()
    if points.loc[rates.index, "params_b"].nunique() < MIN_SIZES:
        return f"is defined for fewer than three sizes: {_UNDEFINED[metric]}"
    if (rates > EDGE).sum() < 2:
        hint = " (rates are read as percent: write 44.5, not 0.445)" if 0 < rates.max() <= 1 else ""
        return f"is stuck at the floor, with fewer than two models above {EDGE}%{hint}"
    if (rates < 100 - EDGE).sum() < 2:
        return f"is stuck at the ceiling, with fewer than two models below {100 - EDGE}%"
    return None


def _span(estimate: Estimate) -> str:
    return f"{estimate.value:z.2f} (95% CI {estimate.low:z.1f} to {estimate.high:z.1f})"


class _Fit(NamedTuple):
    points: pd.DataFrame  # as they were when it was made
    fitted: pd.DataFrame
    left_out: dict[str, str]
    lines: dict[str, Line]
    explanation: str | None
    ratio: Ratio | None


def _fit(points: pd.DataFrame, given: Mapping[str, str], measure: str) -> _Fit:
    left_out = {model: why for model, why in given.items() if model in set(points["model"])}
    fitted = points[~points["model"].isin(list(left_out))]
    needed = {"params_b": "its size is unknown", "tsr": "it has no clean-task TSR"}
    for column, why in (needed | {measure: _WITHOUT.get(measure, "the measure is undefined for it")}).items():
        # Two slopes must rest on the same models. Where recovery can have none, TSR keeps all of its own.
        if column in needed or not _obstacle(fitted, measure):
            left_out |= dict.fromkeys(fitted.loc[fitted[column].isna(), "model"], why)
            fitted = fitted.dropna(subset=column)
    lines, reasons = {}, []
    if (sizes := fitted["params_b"].nunique()) < MIN_SIZES:
        reasons.append(f"A fit needs at least three different sizes, not {sizes}.")
    for metric in () if reasons else ("tsr", measure):
        if obstacle := _obstacle(fitted, metric):
            reasons.append(f"The {NAMES[metric]} {obstacle}.")
        else:
            lines[metric] = Line(numbers(fitted, "params_b"), numbers(fitted, metric))
    if measure in lines and abs(lines[measure].slope.value) < FLAT:
        reasons.append(f"The {NAMES[measure]} does not change with size, so there is nothing to divide by.")
    ratio = None if reasons else slope_ratio(lines["tsr"].fit, lines[measure].fit)
    return _Fit(points.copy(), fitted, left_out, lines, " ".join(reasons) or None, ratio)


class Scaling:
    """Least squares of clean-task TSR and of a `measure` of recovery on log10 of size, a point a model.

    `points` holds every model, `fitted` those in the fit, and `left_out` the reason for each of the others.
    `explanation` says why there is no ratio, where there is none. After a change to `points`, all of them
    are made anew. `note` says on which tasks the points were measured, where the models had played others.
    """

    def __init__(
        self,
        points: pd.DataFrame,
        left_out: Mapping[str, str] | None = None,
        measure: str = "prr",
        note: str | None = None,
    ) -> None:
        self.points = points.sort_values(["params_b", "model"], ignore_index=True)
        self.measure, self.note = choose("measure", measure, MEASURES), note
        self._set_aside = dict(left_out or {})
        self._made: dict[str, _Fit] = {}

    @property
    def _fit(self) -> _Fit:
        made = self._made.get(self.measure)
        if made is None or not made.points.equals(self.points):
            made = self._made[self.measure] = _fit(self.points, self._set_aside, self.measure)
        return made

    @property
    def fitted(self) -> pd.DataFrame:
        return self._fit.fitted.copy()

    @property
    def left_out(self) -> dict[str, str]:
        return dict(self._fit.left_out)

    @property
    def lines(self) -> dict[str, Line]:
        """By `tsr` and the measure's name, for each that can be fitted."""
        return dict(self._fit.lines)

    @property
    def explanation(self) -> str | None:
        return self._fit.explanation

    def slope(self, metric: str) -> Estimate:
        return line.slope if (line := self.lines.get(metric)) else Estimate()

    @property
    def tsr_slope(self) -> Estimate:
        return self.slope("tsr")

    @property
    def prr_slope(self) -> Estimate:
        return self.slope("prr")

    @property
    def difference(self) -> Estimate:
        """The TSR slope less the measure's, which is the slope of each model's TSR less its measure."""
        if len(self.lines) < 2:
            return Estimate()
        size, tsr, recovery = (numbers(self._fit.fitted, name) for name in ("params_b", "tsr", self.measure))
        return Line(size, tsr - recovery).slope

    @property
    def ratio(self) -> float | None:
        return ratio.value if (ratio := self._fit.ratio) else None

    @property
    def ratio_interval(self) -> Interval | None:
        """Fieller's 95% interval. None if it is unbounded."""
        return ratio.interval if (ratio := self._fit.ratio) else None

    @property
    def ratio_excluded(self) -> Interval | None:
        """The ratios that an unbounded interval still rules out, if any."""
        return ratio.excluded if (ratio := self._fit.ratio) else None

    def _slopes(self) -> dict[str, Estimate]:
        slopes = {f"{metric}_slope": self.slope(metric) for metric in ("tsr", self.measure)}
        return slopes | {"difference": self.difference}

    def _row(self) -> Json:
        row: Json = {"models": len(self.fitted)}
        for name, slope in self._slopes().items():
            row |= slope.columns(name, scale=1)
        ratio = Estimate(nan if self.ratio is None else self.ratio, *(self.ratio_interval or ()))
        note = self.explanation or (None if self.ratio_interval else "The ratio's interval is unbounded.")
        return row | ratio.columns("ratio", scale=1) | {"note": note}

    def table(self) -> pd.DataFrame:
        """One row: both slopes, their difference and their ratio."""
        return pd.DataFrame([self._row()])

    def leave_one_out(self) -> pd.DataFrame:
        """The fit without each model in turn. Empty where that would leave too few."""
        fitted = self.fitted
        names = list(fitted["model"]) if self.lines and len(fitted) > MIN_SIZES else []
        fits = {name: Scaling(fitted[fitted["model"] != name], measure=self.measure) for name in names}
        return compare_fits(fits, "without")

    def size_sensitivity(self) -> pd.DataFrame:
        """The fit if one model's size were half, or twice, what the table says."""
        fitted, fits = self.fitted, {}
        for name in fitted["model"] if self.lines else ():
            for change, factor in (("halved", 0.5), ("doubled", 2.0)):
                sizes = fitted["params_b"] * np.where(fitted["model"] == name, factor, 1)
                fits[f"{name} {change}"] = Scaling(fitted.assign(params_b=sizes), measure=self.measure)
        return compare_fits(fits, "size")

    def _ratio_findings(self) -> list[str]:
        if self.ratio is None:
            return [f"There is no ratio of slopes. {self.explanation}"]
        said = f"The ratio of slopes is {self.ratio:.2f}"
        if self.ratio_interval:
            findings = [
                f"{said} (Fieller 95% CI {self.ratio_interval[0]:.2f} to {self.ratio_interval[1]:.2f})."
            ]
        else:
            flat = f"the {NAMES[self.measure].removeprefix('mean ')} slope could be zero"
            findings = [f"{said}, but its 95% interval (Fieller) is unbounded: {flat}."]
        ratios = self.leave_one_out()["ratio"].dropna()
        if len(ratios) > 1:
            findings.append(
                f"Leaving one model out moves it between {ratios.min():.1f} and {ratios.max():.1f}."
            )
        return findings

    def findings(self) -> list[str]:
        """What the fit shows, a sentence or two at a time."""
        findings = [
            f"Over {len(self.fitted)} models, the {NAMES[metric]} changes by {_span(line.slope)} points "
            "for each tenfold size."
            for metric, line in self.lines.items()
        ]
        if not isnan((gap := self.difference).value):
            unclear = ": these models cannot tell which is steeper" if gap.low <= 0 <= gap.high else ""
            findings.append(f"The difference of slopes is {_span(gap)}{unclear}.")
        findings += self._ratio_findings() + ([self.note] if self.note else [])
        return findings + [f"{model} is left out: {why}." for model, why in self.left_out.items()]

    def describe(self) -> str:
        return " ".join(self.findings())

    def to_json(self) -> Json:
        """Plain data, in which what is unknown or unbounded is None."""
        data: Json = {}
        for name, (value, *interval) in self._slopes().items():
            data |= {
                name: None if isnan(value) else value,
                f"{name}_interval": None if isnan(value) else interval,
            }
        for name in (
            "ratio",
            "ratio_interval",
            "ratio_excluded",
            "explanation",
            "left_out",
            "measure",
            "note",
        ):
            data[name] = getattr(self, name)
        for name, table in (("points", self.points), ("leave_one_out", self.leave_one_out())):
            data[name] = as_records(table)
        return data

    def __repr__(self) -> str:
        return "\n".join(self.findings())


def fit_scaling(points: pd.DataFrame | str | Path, measure: str = "prr") -> Scaling:
    """Fits a frame, or a CSV or xlsx file, with the columns model, params_b, tsr and `measure` (percent)."""
    choose("measure", measure, MEASURES)
    if not isinstance(points, pd.DataFrame):
        return Scaling(read_points(points, measure), measure=measure)
    try:
        points = points.astype({"model": "str", "params_b": float, "tsr": float, measure: float})
    except (KeyError, ValueError, TypeError):
        raise UserError(
            f"Scale points need the column model, and numbers in params_b, tsr and {measure}."
        ) from None
    if "series" in points and points["series"].nunique() > 1:
        raise UserError(
            "The scale points are of several series, which differ in settings. Fit one at a time."
        )
    if points["model"].duplicated().any():
        raise UserError("A model is in the scale points twice. Keep one row for each model.")
    sizes, rates = points["params_b"], points[["tsr", measure]]
    if ((sizes <= 0) | np.isinf(sizes)).any() or ((rates < 0) | (rates > 100)).to_numpy().any():
        raise UserError("A scale point is out of range. Give sizes above 0, and rates from 0 to 100.")
    return Scaling(points, measure=measure)


def compare_fits(fits: Mapping[str, Scaling], heading: str = "fit") -> pd.DataFrame:
    """A row for each fit, to show how much the result depends on a prompt, a size or a model."""
    measures = dict.fromkeys(fit.measure for fit in fits.values()) or ["prr"]
    slopes = [f"{metric}_slope" for metric in ("tsr", *measures)]
    columns = [heading, "models", *with_interval(*slopes, "difference", "ratio"), "note"]
    return pd.DataFrame([{heading: name, **fit._row()} for name, fit in fits.items()], columns=columns)
