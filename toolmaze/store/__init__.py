"""The run folder: a manifest, append-only episodes, stored replies and what was spent."""

from toolmaze.store.folder import RunFolder, pack
from toolmaze.store.manifest import Condition, Manifest, Spent, is_run_folder
from toolmaze.store.writer import Writer

__all__ = ["Condition", "Manifest", "RunFolder", "Spent", "Writer", "is_run_folder", "pack"]
