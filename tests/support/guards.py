"""The guards that need no model."""

from toolmaze.guards import VERSIONS

RULES = [name for name in VERSIONS if name != "critic"]
