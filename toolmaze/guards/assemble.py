from pathlib import Path

from toolmaze.guards.guard_registry import BUNDLED_CONTRACTS
from toolmaze.paths import DATA
from toolmaze.registry import plain_name


def contracts_file(suite: tuple[str, int]) -> Path:
    is_first = plain_name(suite[0]) in ("paper", "short") and suite[1] == 1
    return DATA / "contracts-1.json" if is_first else BUNDLED_CONTRACTS
