"""Why episodes fail. Rules need no model; `figures` draws the counts."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolmaze.diagnosis.examination import Diagnosis, examine
    from toolmaze.diagnosis.rules import LABELS, Finding, diagnose

__all__ = ["LABELS", "Diagnosis", "Finding", "diagnose", "examine"]


def __getattr__(name: str) -> Any:
    """Every command imports this package to list `diagnose`, and must not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'toolmaze.diagnosis' has no attribute '{name}'")
    import toolmaze.diagnosis.examination as examination

    return getattr(examination, name)
