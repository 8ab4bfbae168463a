"""How fast success and recovery grow with size, and how firm that is."""

from collections.abc import Mapping
from functools import cached_property
from math import isnan, nan
from pathlib import Path

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import numbers
from toolmaze.analysis.estimates import Estimate
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.scaling.inputs import read_points
from toolmaze.analysis.scaling.lines import Interval, Line, Ratio, slope_ratio
from toolmaze.errors import UserError
from toolmaze.records import Json

MIN_SIZES = 3
EDGE = 5  # a rate within this many points of 0 or 100 is at the floor or the ceiling
_NAMES = {"tsr": "clean-task TSR", "prr": "mean PRR"}
_FIT = [
    "models",
    *with_interval("tsr_slope", "prr_slope", "difference", "ratio"),
    "note",
]


def _obstacle(points: pd.DataFrame, metric: str) -> str | None:
    """Why a metric can have no line. With one model off the edge, a line would show its size and no trend."""
    rates = points[metric].dropna()
    if points.loc[rates.index, "params_b"].nunique() < MIN_SIZES:
        return "is defined for fewer than three sizes: a model that never meets a fault has none"
    if (rates > EDGE).sum() < 2:
        hint = " (rates are read as percent: write 44.5, not 0.445)" if 0 < rates.max() <= 1 else ""
        return f"is stuck at the floor, with fewer than two models above {EDGE}%{hint}"
    if (rates < 100 - EDGE).sum() < 2:
        return f"is stuck at the ceiling, with fewer than two models below {100 - EDGE}%"
    return None


def _span(estimate: Estimate) -> str:
    return f"{estimate.value:z.2f} (95% CI {estimate.low:z.1f} to {estimate.high:z.1f})"


class Scaling:
    """Least squares of clean-task TSR and of mean PRR on log10 of size, with each model as one point.

    `points` holds every model, `fitted` those in the fit, and `left_out` the reason for each of the others.
    `explanation` says why there is no ratio, where there is none.
    """

    def __init__(self, points: pd.DataFrame, left_out: Mapping[str, str] | None = None) -> None:
        self.points = points.sort_values(["params_b", "model"], ignore_index=True)
        self.left_out = dict(left_out or {})
        self._leave_out("params_b", "its size is unknown")
        self._leave_out("tsr", "it has no clean-task TSR")
        # Two slopes must rest on the same models. Where PRR can have none, TSR keeps all of its own.
        if not _obstacle(self.fitted, "prr"):
            self._leave_out("prr", "its PRR is undefined, as when a model never meets the fault")
        self.lines: dict[str, Line] = {}
        self.explanation = self._fit_lines()
        self._ratio: Ratio | None = None if self.explanation else slope_ratio(*self.lines.values())

    @property
    def fitted(self) -> pd.DataFrame:
        return self.points[~self.points["model"].isin(list(self.left_out))]

    @property
    def tsr_slope(self) -> Estimate:
        return self.lines["tsr"].slope if "tsr" in self.lines else Estimate()

    @property
    def prr_slope(self) -> Estimate:
        return self.lines["prr"].slope if "prr" in self.lines else Estimate()

    @cached_property
    def difference(self) -> Estimate:
        """The TSR slope less the PRR slope, which is the slope of each model's TSR less its PRR."""
        if len(self.lines) < 2:
            return Estimate()
        size, tsr, prr = (numbers(self.fitted, column) for column in ("params_b", "tsr", "prr"))
        return Line(size, tsr - prr).slope

    @property
    def ratio(self) -> float | None:
        return self._ratio.value if self._ratio else None

    @property
    def ratio_interval(self) -> Interval | None:
        """Fieller's 95% interval. None if it is unbounded."""
        return self._ratio.interval if self._ratio else None

    @property
    def ratio_excluded(self) -> Interval | None:
        """The ratios that an unbounded interval still rules out, if any."""
        return self._ratio.excluded if self._ratio else None

    def _leave_out(self, column: str, reason: str) -> None:
        self.left_out |= dict.fromkeys(self.fitted.loc[self.fitted[column].isna(), "model"], reason)

    def _fit_lines(self) -> str | None:
        fitted, reasons = self.fitted, []
        if (sizes := fitted["params_b"].nunique()) < MIN_SIZES:
            return f"A fit needs at least three different sizes, not {sizes}."
        for metric, name in _NAMES.items():
            if obstacle := _obstacle(fitted, metric):
                reasons.append(f"The {name} {obstacle}.")
            else:
                self.lines[metric] = Line(numbers(fitted, "params_b"), numbers(fitted, metric))
        if abs(self.prr_slope.value) < 1e-9:
            reasons.append("The mean PRR does not change with size, so there is nothing to divide by.")
        return " ".join(reasons) or None

    def _row(self) -> Json:
        row: Json = {"models": len(self.fitted)}
        for name in ("tsr_slope", "prr_slope", "difference"):
            row |= getattr(self, name).columns(name, scale=1)
        ratio = Estimate(nan if self.ratio is None else self.ratio, *(self.ratio_interval or ()))
        note = self.explanation or (None if self.ratio_interval else "The ratio's interval is unbounded.")
        return row | ratio.columns("ratio", scale=1) | {"note": note}

    def table(self) -> pd.DataFrame:
        """One row: both slopes, their difference and their ratio."""
        return pd.DataFrame([self._row()], columns=_FIT)

    def leave_one_out(self) -> pd.DataFrame:
        """The fit without each model in turn. Empty where that would leave too few."""
        fitted = self.fitted
        names = list(fitted["model"]) if self.lines and len(fitted) > MIN_SIZES else []
        return compare_fits({name: Scaling(fitted[fitted["model"] != name]) for name in names}, "without")

    def size_sensitivity(self) -> pd.DataFrame:
        """The fit if one model's size were half, or twice, what the table says."""
        fitted, fits = self.fitted, {}
        for name in fitted["model"] if self.lines else ():
            for change, factor in (("halved", 0.5), ("doubled", 2.0)):
                sizes = fitted["params_b"] * np.where(fitted["model"] == name, factor, 1)
                fits[f"{name} {change}"] = Scaling(fitted.assign(params_b=sizes))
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
            findings = [f"{said}, but its 95% interval (Fieller) is unbounded: the PRR slope could be zero."]
        ratios = self.leave_one_out()["ratio"].dropna()
        if len(ratios) > 1:
            findings.append(
                f"Leaving one model out moves it between {ratios.min():.1f} and {ratios.max():.1f}."
            )
        return findings

    def findings(self) -> list[str]:
        """What the fit shows, a sentence or two at a time."""
        findings = [
            f"Over {len(self.fitted)} models, the {_NAMES[metric]} changes by {_span(line.slope)} points "
            "for each tenfold size."
            for metric, line in self.lines.items()
        ]
        if not isnan((gap := self.difference).value):
            unclear = ": these models cannot tell which is steeper" if gap.low <= 0 <= gap.high else ""
            findings.append(f"The difference of slopes is {_span(gap)}{unclear}.")
        findings += self._ratio_findings()
        return findings + [f"{model} is left out: {why}." for model, why in self.left_out.items()]

    def describe(self) -> str:
        return " ".join(self.findings())

    def to_json(self) -> Json:
        """Plain data, in which what is unknown or unbounded is None."""
        data: Json = {}
        for name in ("tsr_slope", "prr_slope", "difference"):
            value, *interval = getattr(self, name)
            data |= {
                name: None if isnan(value) else value,
                f"{name}_interval": None if isnan(value) else interval,
            }
        for name in ("ratio", "ratio_interval", "ratio_excluded", "explanation", "left_out"):
            data[name] = getattr(self, name)
        for name, table in (("points", self.points), ("leave_one_out", self.leave_one_out())):
            data[name] = table.astype(object).where(table.notna(), None).to_dict("records")
        return data

    def __repr__(self) -> str:
        return "\n".join(self.findings())


def fit_scaling(points: pd.DataFrame | str | Path) -> Scaling:
    """Fits a frame, or a CSV or xlsx file, with the columns model, params_b, tsr and prr (percent)."""
    if not isinstance(points, pd.DataFrame):
        return Scaling(read_points(points))
    try:
        points = points.astype({"model": "str", "params_b": float, "tsr": float, "prr": float})
    except (KeyError, ValueError, TypeError):
        raise UserError("Scale points need the column model, and numbers in params_b, tsr and prr.") from None
    if points["model"].duplicated().any():
        raise UserError("A model is in the scale points twice. Keep one row for each model.")
    sizes, rates = points["params_b"], points[["tsr", "prr"]]
    if ((sizes <= 0) | np.isinf(sizes)).any() or ((rates < 0) | (rates > 100)).to_numpy().any():
        raise UserError("A scale point is out of range. Give sizes above 0, and rates from 0 to 100.")
    return Scaling(points)


def compare_fits(fits: Mapping[str, Scaling], heading: str = "fit") -> pd.DataFrame:
    """A row for each fit, to show how much the result depends on a prompt, a size or a model."""
    return pd.DataFrame(
        [{heading: name, **fit._row()} for name, fit in fits.items()], columns=[heading, *_FIT]
    )
