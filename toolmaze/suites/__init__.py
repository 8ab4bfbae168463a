"""The suites: choosing scenarios, keeping them in files, and the protocol under which each is run."""

from toolmaze.suites.files import export, from_row, hash_of_ids, read_scenarios, write_scenarios
from toolmaze.suites.selection import Selection, generate
from toolmaze.suites.table import SUITES, protocol

__all__ = [
    "SUITES",
    "Selection",
    "export",
    "from_row",
    "generate",
    "hash_of_ids",
    "protocol",
    "read_scenarios",
    "write_scenarios",
]
