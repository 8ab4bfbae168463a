"""`curate`: withholds the files and columns of a listing that would distract from the request."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from toolmaze.guards.catalog import name_of
from toolmaze.guards.guard import Guard
from toolmaze.guards.steps import Call, Patience, Steps, noted, words

MOST_ITEMS = 500
_KEYS = words("at code date id key name no number on ref")  # joins and filters need these, named or not


def _own_words(name: str) -> frozenset[str]:
    return words(PurePosixPath(name).stem)


def _kind(name: str) -> str | None:
    """Items of one kind could be taken for each other: a folder's CSV files, or the columns of prices."""
    path = PurePosixPath(name)
    if path.suffix:
        return f"{path.parent}/*{path.suffix}"
    head = name.rpartition("_")[2].lower()
    return head if "_" in name and "/" not in name and not words(head) & _KEYS else None


def _is_beside_the_point(name: str, asked: frozenset[str]) -> bool:
    kind = _kind(name)
    shared = words(kind) if kind and "*" not in kind else frozenset()
    return kind is not None and shared <= asked and not (_own_words(name) - shared) & asked


def _is_distracting(name: str, others: Iterable[str], asked: frozenset[str]) -> bool:
    """Whether the request does not name it, while it does name a rival of the same kind."""
    if _own_words(name) <= asked or not _is_beside_the_point(name, asked):
        return False
    return any(_kind(other) == _kind(name) and _own_words(other) <= asked for other in others)


class Curate(Guard):
    name, version, place = "curate", 1, 20
    needs_request = True

    def start(self) -> None:
        self._columns: dict[str, list[str]] = {}  # by database
        self._patience = Patience()

    def __call__(self, call: Call) -> Steps:
        result = yield call
        outputs = self.catalog.specs[call.tool].outputs if self.catalog.is_read(call.tool) else {}
        # Only a pure listing is cut: the columns of a query's result must stay in line with its rows.
        field = next(iter(outputs)) if len(outputs) == 1 else ""
        items = result.get(field)
        # A table that the request does not name may still be needed for a join.
        if not isinstance(items, list) or len(items) > MOST_ITEMS or field == "tables":
            return result
        names = [name_of(item) for item in items]
        others, asked = names, words(self.request)
        if field == "columns" and any(_is_beside_the_point(name, asked) for name in names):
            about = {name: value for name, value in call.arguments.items() if "table" not in name}
            key = Call("", about).key
            if key not in self._columns:  # the rival may be in a table that the agent has not opened yet
                schema = yield from self.catalog.read_schema(about)
                self._columns[key] = [column for columns in schema.values() for column in columns]
            others = names + self._columns[key]
        kept = [item for item in items if not _is_distracting(name_of(item), others, asked)]
        if len(kept) == len(items) or not self._patience.objects_to(call):
            return result
        note = (
            f"{len(items) - len(kept)} left out as unrelated to the request. The same call again shows all."
        )
        return noted({**result, field: kept}, note)
