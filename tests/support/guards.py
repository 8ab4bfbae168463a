"""The guards that need no model."""

from toolmaze.guards import GUARDS

RULES = [name for name in GUARDS if name != "critic"]
