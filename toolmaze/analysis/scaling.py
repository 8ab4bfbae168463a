"""How fast success and recovery grow with size, by least squares on log10 of size, and how firm that is."""

from collections.abc import Mapping
from copy import copy
from itertools import product
from math import isnan, nan, sqrt
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import choose, numbers, with_interval
from toolmaze.analysis.estimates import ALPHA, Estimate, Floats, t_quantile
from toolmaze.analysis.sizes import read_table
from toolmaze.analysis.tables import as_records
from toolmaze.errors import UserError
from toolmaze.records import Json

Interval = tuple[float, float]

MIN_SIZES = 3
EDGE = 5  # a rate within this many points of 0 or 100 is at the floor or the ceiling
FLAT = 1e-9  # a slope below this is rounding error
MEASURES = ("prr", "twin_success", "shared_twin_success")  # of recovery
NAMES = {
    "tsr": "clean-task TSR",
    "prr": "mean PRR",
    "twin_success": "twin success",
    "shared_twin_success": "twin success on the tasks that all solve",
}
_UNDEFINED_WHEN = {
    "tsr": "a model played no clean task",
    "prr": "a model never meets the fault",
    "twin_success": "a model solves no clean task",
    "shared_twin_success": "no task is solved by every model",
}


def _design(params_b: Floats) -> Floats:
    return np.column_stack([np.ones(len(params_b)), np.log10(params_b)])


class Line:
    """A rate in percent against log10 of size. The slope is in points per tenfold size."""

    def __init__(self, params_b: Floats, rate: Floats) -> None:
        from statsmodels.regression.linear_model import OLS

        self._sizes = params_b
        self.fit: Any = OLS(rate, _design(params_b)).fit()
        value, half = float(self.fit.params[1]), t_quantile(self.fit.df_resid) * float(self.fit.bse[1])
        self.slope = Estimate(value, value - half, value + half)

    def band(self) -> pd.DataFrame:
        """The line and its 95% confidence band, over the sizes that were fitted."""
        sizes = np.geomspace(self._sizes.min(), self._sizes.max(), 60)
        predicted = self.fit.get_prediction(_design(sizes))
        low, high = predicted.conf_int(alpha=ALPHA).T
        return pd.DataFrame({"params_b": sizes, "rate": predicted.predicted_mean, "low": low, "high": high})


class Ratio(NamedTuple):
    """Fieller's 95% set is an interval, or all values but those in `excluded`, or all values."""

    value: float
    interval: Interval | None = None
    excluded: Interval | None = None

    def __repr__(self) -> str:
        if isnan(self.value):
            return "No ratio: the second slope is 0"
        span = "{:z.2f} to {:z.2f}".format(*self.interval) if self.interval else "unbounded"
        return f"{self.value:z.2f} (Fieller's 95% interval: {span})"


def slope_ratio(top: Any, bottom: Any) -> Ratio:
    """The slope of one statsmodels OLS fit over another's, with Fieller's 95% interval.

    Both go through the same models, so their errors are correlated and the covariance counts.
    """
    from statsmodels.regression.linear_model import OLS

    if not all(isinstance(getattr(fit, "model", None), OLS) for fit in (top, bottom)):
        raise UserError("A ratio of slopes needs two least-squares fits. Give results of smf.ols(...).fit().")
    if not np.array_equal(top.model.exog, bottom.model.exog):
        raise UserError("The two fits rest on different models or terms. Fit both on the same rows.")
    # A term with only two values, such as a family's, is an effect beside the slope.
    terms = [index for index, column in enumerate(top.model.exog.T) if len(np.unique(column)) > 2]
    if len(terms) != 1 or top.df_resid < 1:
        raise UserError("A ratio of slopes needs one term for size, and at least three different sizes.")
    (index,), degrees, residuals = terms, top.df_resid, np.array([top.resid, bottom.resid])
    margin = t_quantile(degrees) ** 2 * np.asarray(bottom.normalized_cov_params)[index, index] / degrees
    slopes = np.array([np.asarray(fit.params)[index] for fit in (top, bottom)])
    if abs(slopes[1]) < FLAT:
        return Ratio(nan)
    # The set holds each r for which a·r² - 2b·r + c is at most 0.
    (c, b), (_, a) = (np.outer(slopes, slopes) - margin * residuals @ residuals.T).tolist()
    value, discriminant = float(slopes[0] / slopes[1]), b * b - a * c
    if a == 0 or (a < 0 and discriminant <= 0):
        return Ratio(value)
    half = sqrt(max(discriminant, 0)) / abs(a)
    roots = (b / a - half, b / a + half)
    return Ratio(value, interval=roots) if a > 0 else Ratio(value, excluded=roots)


def _obstacle(points: pd.DataFrame, metric: str) -> str | None:
    """Why a metric can have no line. With one model off the edge, a line would show its size and no trend."""
    rates = points[metric].dropna()
    if points.loc[rates.index, "params_b"].nunique() < MIN_SIZES:
        return f"is defined for fewer than three sizes, as when {_UNDEFINED_WHEN[metric]}"
    if (rates > EDGE).sum() < 2:
        hint = " (rates are read as percent: write 44.5, not 0.445)" if 0 < rates.max() <= 1 else ""
        return f"is stuck at the floor, with fewer than two models above {EDGE}%{hint}"
    if (rates < 100 - EDGE).sum() < 2:
        return f"is stuck at the ceiling, with fewer than two models below {100 - EDGE}%"
    return None


def _fit(points: pd.DataFrame, set_aside: Mapping[str, str], measure: str) -> Json:
    """The attributes of a `Scaling` that follow from its points."""
    left_out = {model: why for model, why in set_aside.items() if model in set(points["model"])}
    fitted = points[~points["model"].isin(list(left_out))]
    lacks = {
        name: f"its {NAMES[name]} is undefined, as when {_UNDEFINED_WHEN[name]}" for name in ("tsr", measure)
    }
    for column, why in ({"params_b": "its size is unknown"} | lacks).items():
        # Two slopes must rest on the same models. Where recovery can have none, TSR keeps all of its own.
        if column != measure or not _obstacle(fitted, measure):
            left_out |= dict.fromkeys(fitted.loc[fitted[column].isna(), "model"], why)
            fitted = fitted.dropna(subset=column)
    size, tsr, recovery = (numbers(fitted, name) for name in ("params_b", "tsr", measure))
    lines, reasons = {}, []
    if len(set(size)) < MIN_SIZES:
        reasons.append(f"A fit needs at least three different sizes, not {len(set(size))}.")
    else:
        for metric, rates in (("tsr", tsr), (measure, recovery)):
            if obstacle := _obstacle(fitted, metric):
                reasons.append(f"The {NAMES[metric]} {obstacle}.")
            else:
                lines[metric] = Line(size, rates)
    if measure in lines and abs(lines[measure].slope.value) < FLAT:
        reasons.append(f"The {NAMES[measure]} does not change with size, so there is nothing to divide by.")
    ratio = (None, None, None) if reasons else slope_ratio(lines["tsr"].fit, lines[measure].fit)
    return {
        "fitted": fitted,
        "left_out": left_out,
        "lines": lines,
        "explanation": " ".join(reasons) or None,
        "difference": Line(size, tsr - recovery).slope if len(lines) == 2 else Estimate(),
        **{f"{name}_slope": lines[name].slope if name in lines else Estimate() for name in NAMES},
        **dict(zip(("ratio", "ratio_interval", "ratio_excluded"), ratio, strict=True)),
    }


class Scaling:
    """Clean-task TSR and a `measure` of recovery against size, with one of the `points` for each model.

    `note` says on which tasks the points were measured, where the models had played others.
    """

    # These are made anew whenever `points` has changed.
    fitted: pd.DataFrame  # the points that are in the fit
    left_out: dict[str, str]  # why each of the others is not
    lines: dict[str, Line]  # by `tsr` and the measure's name, for each that can be fitted
    tsr_slope: Estimate
    prr_slope: Estimate  # and so for the other measures
    difference: Estimate  # the TSR slope less the measure's
    ratio: float | None
    ratio_interval: Interval | None  # Fieller's; None if it is unbounded
    ratio_excluded: Interval | None  # the ratios that an unbounded interval still rules out
    explanation: str | None  # why there is no ratio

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
        self._made: tuple[pd.DataFrame, str, Json] | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in Scaling.__annotations__ and name.removesuffix("_slope") not in NAMES:
            raise AttributeError(name)
        if not self._made or self._made[1] != self.measure or not self._made[0].equals(self.points):
            self._made = self.points.copy(), self.measure, _fit(self.points, self._set_aside, self.measure)
        return copy(self._made[2][name])

    @property
    def slopes(self) -> dict[str, Estimate]:
        return {name: getattr(self, name) for name in ("tsr_slope", f"{self.measure}_slope", "difference")}

    def leave_one_out(self) -> pd.DataFrame:
        """The fit without each model in turn. Empty where that would leave too few."""
        fitted, fits = self.fitted, {}
        if self.lines and len(fitted) > MIN_SIZES:
            fits = {
                name: Scaling(fitted[fitted["model"] != name], measure=self.measure)
                for name in fitted["model"]
            }
        return compare_fits(fits, "without")

    def size_sensitivity(self) -> pd.DataFrame:
        """The fit if one model's size were half, or twice, what the table says."""
        fitted, fits = self.fitted, {}
        if self.lines:
            for name, (change, factor) in product(fitted["model"], (("halved", 0.5), ("doubled", 2.0))):
                sizes = fitted["params_b"] * np.where(fitted["model"] == name, factor, 1)
                fits[f"{name} {change}"] = Scaling(fitted.assign(params_b=sizes), measure=self.measure)
        return compare_fits(fits, "size")

    def findings(self) -> list[str]:
        """What the fit shows, a sentence or two at a time."""
        span = "{:z.2f} (95% CI {:z.1f} to {:z.1f})".format
        said = [
            f"Over {len(self.fitted)} models, the {NAMES[metric]} changes by {span(*line.slope)} points "
            "for each tenfold size."
            for metric, line in self.lines.items()
        ]
        if not isnan((gap := self.difference).value):
            unclear = ": these models cannot tell which is steeper" if gap.low <= 0 <= gap.high else ""
            said.append(f"The difference of slopes is {span(*gap)}{unclear}.")
        if self.ratio is None:
            said.append(f"There is no ratio of slopes. {self.explanation}")
        else:
            said.append(f"The ratio of slopes is {Ratio(self.ratio, self.ratio_interval)!r}.")
            if len(ratios := self.leave_one_out()["ratio"].dropna()) > 1:
                said.append(
                    f"Leaving one model out moves it between {ratios.min():.1f} and {ratios.max():.1f}."
                )
        if self.note:
            said.append(self.note)
        return said + [f"{model} is left out: {why}." for model, why in self.left_out.items()]

    def to_json(self) -> Json:
        """Plain data, in which what is unknown or unbounded is None."""
        data: Json = {}
        for name, (value, *interval) in self.slopes.items():
            data[name], data[f"{name}_interval"] = (None, None) if isnan(value) else (value, interval)
        plain = ("ratio", "ratio_interval", "ratio_excluded", "explanation", "left_out", "measure", "note")
        data |= {name: getattr(self, name) for name in plain}
        return data | {"points": as_records(self.points), "leave_one_out": as_records(self.leave_one_out())}

    def __repr__(self) -> str:
        return "\n".join(self.findings())


def fit_scaling(points: pd.DataFrame | str | Path, measure: str = "prr") -> Scaling:
    """Fits a frame, or a CSV or xlsx file, with the columns model, params_b, tsr and `measure` (percent)."""
    choose("measure", measure, MEASURES)
    if not isinstance(points, pd.DataFrame):
        return Scaling(read_table(points, ("tsr", measure)), measure=measure)
    try:
        points = points.astype({"model": "str", "params_b": float, "tsr": float, measure: float})
    except (KeyError, ValueError, TypeError):
        raise UserError(f"Scale points need a model, and numbers in params_b, tsr and {measure}.") from None
    if "series" in points and points["series"].nunique() > 1:
        raise UserError("The scale points are of several series, with other settings. Fit one at a time.")
    if points["model"].duplicated().any():
        raise UserError("A model is in the scale points twice. Keep one row for each model.")
    sizes, rates = points["params_b"], points[["tsr", measure]]
    if ((sizes <= 0) | np.isinf(sizes)).any() or ((rates < 0) | (rates > 100)).to_numpy().any():
        raise UserError("A scale point is out of range. Give sizes above 0, and rates from 0 to 100.")
    return Scaling(points, measure=measure)


def compare_fits(fits: Mapping[str, Scaling], heading: str = "fit") -> pd.DataFrame:
    """A row for each fit, to show how much the result depends on a prompt, a size or a model."""
    rows = []
    for name, fit in fits.items():
        unbounded = None if fit.ratio_interval else "The ratio's interval is unbounded."
        row: Json = {heading: name, "models": len(fit.fitted), "note": fit.explanation or unbounded}
        ratio = Estimate(nan if fit.ratio is None else fit.ratio, *(fit.ratio_interval or ()))
        for column, estimate in (fit.slopes | {"ratio": ratio}).items():
            row |= estimate.columns(column, scale=1)
        rows.append(row)
    slopes = [
        f"{measure}_slope" for measure in dict.fromkeys(fit.measure for fit in fits.values()) or ["prr"]
    ]
    return pd.DataFrame(
        rows, columns=[heading, "models", *with_interval("tsr_slope", *slopes, "difference", "ratio"), "note"]
    )
