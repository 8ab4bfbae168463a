"""Runs a grid of trials into a run folder, here or on a Dask cluster."""

from toolmaze.sweep.api import check_config, dry_run, run, run_config
from toolmaze.sweep.config import Config, load_config

__all__ = ["Config", "check_config", "dry_run", "load_config", "run", "run_config"]
