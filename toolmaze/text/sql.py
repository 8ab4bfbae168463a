"""The names that an SQL statement takes for granted."""

import logging
from typing import Literal, NamedTuple

LONGEST_STATEMENT = 20_000


class SqlName(NamedTuple):
    kind: Literal["table", "column", "value"]
    text: str
    quoted: bool = False  # SQLite reads a word in double quotes as text if there is no such column


def names_in_sql(statement: str) -> list[SqlName]:
    """Tables, then columns, then compared texts. Empty unless it is a readable query of a user's tables."""
    import sqlglot  # takes a tenth of a second, and most tool sets have no SQL
    from sqlglot import exp

    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each statement that it cannot parse
    try:
        tree = sqlglot.parse_one(statement, read="sqlite") if len(statement) <= LONGEST_STATEMENT else None
    except (sqlglot.errors.SqlglotError, RecursionError):
        return []
    if not isinstance(tree, exp.Query):
        return []
    own = {node.alias.casefold() for node in tree.find_all(exp.Alias, exp.CTE)} | {"*", "rowid"}
    own |= {column.name.casefold() for alias in tree.find_all(exp.TableAlias) for column in alias.columns}
    tables = [table.name for table in tree.find_all(exp.Table) if table.name.casefold() not in own - {""}]
    if not tables or any(not name or name.casefold().startswith(("sqlite_", "pragma_")) for name in tables):
        return []  # it reads the schema, or no data at all
    names = [SqlName("table", table) for table in tables]
    for column in tree.find_all(exp.Column):
        if column.name and column.name.casefold() not in own:
            quoted = bool(column.this.args.get("quoted"))
            compared = isinstance(column.parent, exp.Predicate) and column.arg_key != "this"
            kind: Literal["value", "column"] = (
                "value" if quoted and compared and not column.table else "column"
            )
            names.append(SqlName(kind, column.name, quoted))
    for literal in tree.find_all(exp.Literal):
        if literal.is_string and isinstance(literal.parent, exp.Predicate):
            names.append(SqlName("value", literal.name.strip("%")))
    return names
