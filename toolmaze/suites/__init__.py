"""The suites: choosing scenarios, and keeping them in files."""

from toolmaze.suites.files import export, from_row, hash_of_ids, read_scenarios, write_scenarios
from toolmaze.suites.selection import Selection, generate

__all__ = ["Selection", "export", "from_row", "generate", "hash_of_ids", "read_scenarios", "write_scenarios"]
