"""Declaring a table for queries. Each table is declared once, by the package that owns it."""

from sqlalchemy import TableClause, column, table


def define(name: str, columns: str) -> TableClause:
    """The table `km_<name>` with these columns. Their types and keys are in the migrations."""
    return table(f"km_{name}", *(column(each) for each in columns.split()))
