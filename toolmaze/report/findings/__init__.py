"""Results as plain sentences, computed from the frames. A function with nothing to say gives no sentence."""

from toolmaze.report.findings.paper import (
    means,
    published_best,
    published_gap,
    published_prompt,
    published_scale,
)
from toolmaze.report.findings.remedies import causes, futile_retries, guards, label_table
from toolmaze.report.findings.results import (
    differences,
    judges,
    recovery,
    reliability,
    scale_fits,
    scope,
    success,
    trust_gap,
)

__all__ = [
    "causes",
    "differences",
    "futile_retries",
    "guards",
    "judges",
    "label_table",
    "means",
    "published_best",
    "published_gap",
    "published_prompt",
    "published_scale",
    "recovery",
    "reliability",
    "scale_fits",
    "scope",
    "success",
    "trust_gap",
]
