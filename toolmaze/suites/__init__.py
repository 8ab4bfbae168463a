"""The suites: choosing scenarios, keeping them in files, and the protocol under which each is run."""

from toolmaze.suites.files import export, read_scenarios, hash_of_ids, write_scenarios
from toolmaze.suites.selection import Selection, generate
from toolmaze.suites.table import SUITES, protocol

__all__ = [
    "SUITES",
    "Selection",
    "export",
    "generate",
    "protocol",
    "read_scenarios",
    "hash_of_ids",
    "write_scenarios",
]
