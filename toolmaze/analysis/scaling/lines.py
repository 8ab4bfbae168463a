"""Least-squares lines on log10 size, and the difference and ratio of two slopes."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolmaze.analysis.estimates import ALPHA, Estimate, Floats, t_quantile

Interval = tuple[float, float]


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


def slope_ratio(top: Line, bottom: Line) -> Ratio:
    """Both lines go through the same models, so their errors are correlated and the covariance counts."""
    degrees = bottom.fit.df_resid
    residuals = np.array([top.fit.resid, bottom.fit.resid])
    margin = t_quantile(degrees) ** 2 * bottom.fit.normalized_cov_params[1, 1] / degrees
    slopes = np.array([top.slope.value, bottom.slope.value])
    # The set holds each r for which a·r² - 2b·r + c is at most 0.
    (c, b), (_, a) = (np.outer(slopes, slopes) - margin * residuals @ residuals.T).tolist()
    value, discriminant = top.slope.value / bottom.slope.value, b * b - a * c
    if a == 0 or (a < 0 and discriminant <= 0):
        return Ratio(value)
    half = sqrt(max(discriminant, 0)) / abs(a)
    roots = (b / a - half, b / a + half)
    return Ratio(value, interval=roots) if a > 0 else Ratio(value, excluded=roots)
