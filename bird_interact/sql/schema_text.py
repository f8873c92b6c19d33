"""A catalog as the CREATE statements that an agent reads."""

from bird_interact.core.schema import Catalog, Column, Table


def _remark(text: str) -> str:
    """On one line, so that no part of a comment can pass for SQL."""
    return "-- " + " ".join(text.splitlines())


def _notes(column: Column) -> str:
    notes = []
    if column.comment:
        notes.append(column.comment)
    if column.enum_values:
        literals = ["'" + value.replace("'", "''") + "'" for value in column.enum_values]
        notes.append(f"Values: {', '.join(literals)}")
    return " | ".join(notes)


def _declaration(column: Column) -> str:
    declaration = f"{column.sql_name} {column.type}"
    return f"{declaration} NOT NULL" if column.not_null else declaration


def _statement(table: Table) -> str:
    if table.definition:
        return f"{table.definition};"
    entries = [(_declaration(column), _notes(column)) for column in table.columns]
    entries += [(constraint, "") for constraint in table.constraints]
    lines = [_remark(table.comment)] if table.comment else []
    lines.append(f"CREATE {'VIEW' if table.is_view else 'TABLE'} {table.sql_name} (")
    for number, (code, notes) in enumerate(entries, 1):
        line = f"    {code}," if number < len(entries) else f"    {code}"
        lines.append(f"{line} {_remark(notes)}" if notes else line)
    return "\n".join([*lines, ");"])


def schema_text(catalog: Catalog) -> str:
    return "\n\n".join(_statement(table) for table in catalog.tables)
