"""The run folder: a manifest, append-only episodes, stored replies and what was spent."""

from toolmaze.store.folder import PLANNED, RunFolder, pack
from toolmaze.store.manifest import (
    MANIFEST,
    Condition,
    Manifest,
    Planned,
    Spent,
    TaskSet,
    is_run_folder,
    same_weights,
)
from toolmaze.store.writer import Writer

__all__ = [
    "MANIFEST",
    "PLANNED",
    "Condition",
    "Manifest",
    "Planned",
    "RunFolder",
    "Spent",
    "TaskSet",
    "Writer",
    "is_run_folder",
    "pack",
    "same_weights",
]
