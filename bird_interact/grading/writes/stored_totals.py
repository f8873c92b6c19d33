"""Totals that the real data has right, and that a solution's triggers are to keep so.

A twin's invented rows have them wrong, so a recount would differ there from a running total. This runs first:

    UPDATE bookings SET paid = coalesce((SELECT sum(amount) FROM payments WHERE booking = bookings.id), 0)
"""

import itertools

from bird_interact.core.schema import NUMERIC, Column
from bird_interact.grading.writes.probes import texts_for, written_by
from bird_interact.profiling.sampling import Sampler
from bird_interact.profiling.table_sample import Link, Sample
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import mentions
from bird_interact.sql.rows import listed

_MOST_FORMULAS = 60


def _numbers(columns: list[Column], keys: set[int], solution: str) -> list[Column]:
    return [
        each
        for at, each in enumerate(columns)
        if at not in keys and each.kind in NUMERIC and mentions(solution, each.name)
    ]


def _formulas(link: Link, sample: Sample, solution: str) -> list[str]:
    """Counts and sums of the children, from the columns and classes that the solution names."""
    child = link.child
    numbers = [each.sql_name for each in _numbers(child.columns, sample.key_columns(child), solution)]
    terms = ["1", *numbers, *map(" * ".join, itertools.combinations(numbers, 2))]
    classes = [(each.sql_name, texts_for(solution, each)) for each in child.columns if each.kind in ("text", "enum")]
    flags = [each for each in child.columns if each.kind == "boolean" and mentions(solution, each.name)]
    classes += [(each.sql_name, ["true", "1"]) for each in flags]
    tests = [
        f"CAST({name} AS text) {sign} {listed(texts)}" for name, texts in classes if texts for sign in ("IN", "NOT IN")
    ]
    return [f"sum(CASE WHEN {test} THEN {term} END)" for test in ["1 = 1", *tests] for term in terms][:_MOST_FORMULAS]


async def recounts(sampler: Sampler, sample: Sample, solution: str) -> list[str]:
    found = []
    for link in sample.links:
        child, parent = link.child, link.parent
        is_kept = "update" in written_by(solution, parent.table) and mentions(solution, child.table.name)
        if not is_kept or child is parent or len(link.columns) > 1:
            continue
        reference, key = child.columns[link.columns[0]].sql_name, parent.columns[link.targets[0]].sql_name
        formulas = _formulas(link, sample, solution)
        figures = ", ".join(f"{formula} AS f{at}" for at, formula in enumerate(formulas))
        groups = f"(SELECT {reference} AS k, {figures} FROM {child.name} GROUP BY 1) AS g"
        for total in (each.sql_name for each in _numbers(parent.columns, sample.key_columns(parent), solution)):
            gaps = ", ".join(f"max(abs(coalesce(p.{total}, 0) - coalesce(g.f{at}, 0)))" for at in range(len(formulas)))
            rows = await sampler.rows(
                f"SELECT max(p.{total}), {gaps} FROM {parent.name} AS p LEFT JOIN {groups} ON g.k = p.{key}"
            )
            largest, *errors = map(as_number, rows[0]) if rows else [None]
            right = [
                formula for formula, gap in zip(formulas, errors, strict=False) if gap is not None and gap < 0.0051
            ]
            if largest and right:
                children = f"FROM {child.name} WHERE {child.name}.{reference} = {parent.name}.{key}"
                found.append(f"UPDATE {parent.name} SET {total} = coalesce((SELECT {right[0]} {children}), 0)")
    return found
