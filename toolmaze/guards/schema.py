"""The tables and columns that a database has, read through the agent's tools."""

from collections.abc import Generator
from typing import Any

from toolmaze.guards.catalog import Catalog
from toolmaze.guards.steps import Call
from toolmaze.records import Json

MOST_TABLES = 20

Schema = dict[str, list[str]]  # table -> its columns


def name_of(item: Any) -> str:
    """The name of an item of a listing."""
    return str(item.get("name", "") if isinstance(item, dict) else item)


def read_schema(catalog: Catalog, about: Json) -> Generator[Call, Json, Schema]:
    """The schema of the database that `about` names, if tools give `tables` and a table's `columns`."""
    schema: Schema = {}
    tables = yield from _listed(catalog, "tables", about)
    for table in tables if len(tables) <= MOST_TABLES else ():
        schema[table] = yield from _listed(catalog, "columns", {**about, "table": table, "table_name": table})
    return schema


def _listed(catalog: Catalog, field: str, known: Json) -> Generator[Call, Json, list[str]]:
    for tool, spec in catalog.specs.items():
        arguments = {name: known[name] for name in catalog.parameters(tool) if name in known}
        if spec.read_only and list(spec.outputs) == [field] and catalog.required(tool) <= set(arguments):
            items = (yield Call(tool, arguments)).get(field)
            return [name_of(item) for item in items] if isinstance(items, list) else []
    return []
