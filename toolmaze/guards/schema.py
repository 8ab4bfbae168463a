"""The names that an SQL statement uses, and those that a database has, read through the agent's tools."""

import logging
from collections.abc import Generator
from typing import Any, NamedTuple

from toolmaze.guards.catalog import Catalog
from toolmaze.guards.steps import Call
from toolmaze.records import Json

MOST_TABLES = 20
LONGEST_STATEMENT = 20_000

Schema = dict[str, list[str]]  # table -> its columns


class SqlNames(NamedTuple):
    tables: list[str]
    columns: list[str]


def names_in_sql(statement: str) -> SqlNames | None:
    """The tables and columns that a query takes for granted. None if it is not a query that can be read."""
    import sqlglot  # takes a tenth of a second, and most tool sets have no SQL
    from sqlglot import exp

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        tree = sqlglot.parse_one(statement, read="sqlite") if len(statement) <= LONGEST_STATEMENT else None
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    if not isinstance(tree, exp.Query):
        return None
    tables = [table.name for table in tree.find_all(exp.Table)]
    if any(not table or table.casefold().startswith(("sqlite_", "pragma_")) for table in tables):
        return None  # it asks for the schema
    own = {node.alias.casefold() for node in tree.find_all(exp.Alias, exp.CTE)} | {"", "*", "rowid"}
    own |= {column.name.casefold() for alias in tree.find_all(exp.TableAlias) for column in alias.columns}
    # SQLite reads a word in double quotes as text if there is no such column.
    columns = [column.name for column in tree.find_all(exp.Column) if not column.this.args.get("quoted")]
    return SqlNames(*([name for name in names if name.casefold() not in own] for names in (tables, columns)))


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
        callable_now = set(spec.parameters.get("required", ())) <= set(arguments)
        if spec.read_only and list(spec.outputs) == [field] and callable_now:
            items = (yield Call(tool, arguments)).get(field)
            return [name_of(item) for item in items] if isinstance(items, list) else []
    return []
