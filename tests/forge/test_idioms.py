"""Every idiom computes on both engines what its line in idioms.yaml does in Python, and its words give its numbers."""

import math
import re
from datetime import date, timedelta
from random import Random
from statistics import mean

import pytest
from support.helpers import ENGINES, environment, task

from bird_interact.audits.constants import unlearnable
from bird_interact.core.database import State
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.forge import expressions as e
from bird_interact.forge.idioms import Material, forms
from bird_interact.forge.levels import packaged
from bird_interact.forge.operands import Operand
from bird_interact.forge.phrases import Phrases, is_plural
from bird_interact.forge.plans import Query
from bird_interact.forge.prose import Prose, day_constant
from bird_interact.forge.sql_writing import statements
from bird_interact.sql.rows import listed

TOYS = e.Subject("toys", "toy", "toys")
_chance = Random(0)
ROWS = [
    {
        "id": n,
        "x": _chance.randint(20, 90),
        "y": _chance.randint(20, 90),
        "kind": _chance.choice("abc"),
        "text": "z" * _chance.randint(1, 9),
        "day": str(date(2023, 1, 1) + timedelta(_chance.randrange(700))),
    }
    for n in range(80)
]
X, Y = (e.Column(name, name, "number", adds_up=True) for name in "xy")
KIND = e.Column("kind", "kind", "text")
GIVEN = {
    "kind": KIND,
    "text": e.Column("text", "name", "text"),
    "day": e.Column("day", "day", "day"),
    "p": e.Comparison(X, ">", e.number(50)),
    "q": e.Comparison(Y, "<", e.number(60)),
    "r": e.OneOf(KIND, ("a",)),
    "start": day_constant(date(2023, 5, 1)),
    "end": day_constant(date(2024, 2, 1)),
    "last_day": day_constant(date(2024, 1, 31)),
    "first_month": e.Constant(e.number(3).value, "March"),
    "last_month": e.Constant(e.number(6).value, "June"),
    **{name: e.number(value) for name, value in {"days": 276, "year": 2024, "nth": 11, "letters": 4}.items()},
    **{name: e.number(value) for name, value in {"number": 17, "amount": 13}.items()},
    **{name: e.Constant(name.title()) for name in ("bottom", "middle", "upper", "top")},
}
OF_A_ROW = {
    "sqrt": math.sqrt, "ln": math.log, "exp": math.exp, "floor": math.floor, "ceil": math.ceil, "fraction": float,
    "least": min, "greatest": max, "square": lambda x: x * x, "length": len, "is_missing": lambda x: x is None,
    "month": lambda day: int(day[5:7]), "day_of_month": lambda day: int(day[8:]), "year_of": lambda day: int(day[:4]),
    "is_weekend": lambda day: date.fromisoformat(day).weekday() > 4,
}  # fmt: skip
OF_A_GROUP = {"sum": sum, "avg": mean, "min": min, "max": max, "distinct": lambda values: len(set(values))}
LINES = {name: entry["is"] for entries in packaged("idioms.yaml").values() for name, entry in entries.items()}


class AnyOperand(Operand):
    traits = frozenset(need.split()[1] for some in forms().values() for form in some for need in form.needs)


def drawn():
    columns = {"x": X, "y": Y, "it": Y}
    operands = {name: AnyOperand(each, sorted(float(row[each.name]) for row in ROWS)) for name, each in columns.items()}
    material = Material(operands, GIVEN, [e.OneOf(KIND, (text,)) for text in "ab"])
    return [material.filled(form, Random(form.name)) for some in forms().values() for form in some]


def in_python(value, row):
    match value:
        case e.Column():
            return row[value.name]
        case e.Constant():
            return value.value if isinstance(value.value, str) else float(value.value)
        case e.Average():
            return mean(other[value.column.name] for other in ROWS)
        case e.OneOf():
            return row["kind"] in value.texts
        case e.Comparison():
            return eval(f"{in_python(value.value, row)} {value.operator} {value.bound.value}")
    return of_a_row(LINES[value.form.name], value, row)


def of_a_row(line, idiom, row):
    parts = {slot: in_python(part, row) for slot, part in zip(idiom.form.slots, idiom.parts, strict=True)}
    return eval(line.replace("year(", "year_of("), OF_A_ROW | parts)


def of_all_rows(idiom):
    def aggregated(call):
        return repr(OF_A_GROUP[call[1]]([of_a_row(call[2], idiom, row) for row in ROWS]))

    calls = rf"\b({'|'.join(OF_A_GROUP)})\(((?:[^()]|\([^()]*\))*)\)"
    return eval(re.sub(calls, aggregated, LINES[idiom.form.name]), dict(OF_A_ROW))


@pytest.mark.parametrize("engine", ENGINES)
async def test_each_computes_what_its_line_says(engine, tmp_path):
    (tmp_path / "toys").mkdir()
    (tmp_path / "toys" / "toys.sql").write_text(
        "CREATE TABLE toys (id integer PRIMARY KEY, x integer, y integer, kind text, text text, day date);"
        f"INSERT INTO toys VALUES {', '.join(listed(row.values()) for row in ROWS)};"
    )
    async with environment(tmp_path, engine=engine) as env:
        workspace = await env.workspace(task("SELECT 1", selected_database="toys"))
        for idiom in drawn():
            [sql] = statements(Query(TOYS, (idiom,)), workspace.database.dialect)
            result = await workspace.use(State(()), lambda box, sql=sql: box.trial(lambda session: session.run(sql)))
            assert result.error is None, sql
            expected = [of_all_rows(idiom)] if e.is_figure(idiom) else [in_python(idiom, row) for row in ROWS]
            found = [cell if isinstance(cell, str) else float(cell) for (cell,) in result.rows]
            assert found == pytest.approx([each if isinstance(each, str) else float(each) for each in expected]), sql
        await workspace.close()


def test_every_phrasing_gives_every_part_and_number():
    for idiom in drawn():
        [sql] = statements(Query(TOYS, (idiom,)), SQLITE)
        needed = {slot.name for slot in e.found_in(idiom.form.body, e.Slot)} - {"it", "start", "end"}
        for phrasing in idiom.form.says:
            assert needed <= set(re.findall(r"\{(\w+)\}", phrasing)), phrasing
        for seed in range(16):
            words = Prose(Phrases(Random(seed), is_test=seed == 0), lambda _: "the thing").said(idiom, those="some")
            assert not re.search(r"[<>{}|]", words), words
            assert not unlearnable(sql, SQLITE, (words,)), words


def test_the_plainest_form_is_the_first_that_fits():
    with_zero = Operand(Y, [float(n) for n in range(50)])
    material = Material({"x": Operand(X, with_zero.values), "y": with_zero})
    assert {material.draw("ratio", Random(seed), is_plain=True).form.name for seed in range(9)} == {"per_padded"}
    assert "per" not in {material.draw("ratio", Random(seed)).form.name for seed in range(99)}, (
        "it would divide by zero"
    )


def test_only_the_test_split_gets_the_forms_that_are_held_out():
    operand = Operand(Y, [float(n) for n in range(1, 50)])
    for is_test in (False, True):
        material = Material({"x": operand, "y": operand}, is_test=is_test)
        assert {material.draw("blend", Random(seed)).form.is_held_out for seed in range(40)} == {is_test}
        assert material.draw("blend", Random(0), is_plain=True).form.name == "sum"


@pytest.mark.parametrize(("words", "untold"), [("from May on", []), ("May I? You may.", ["5"])])
def test_a_months_name_gives_its_number(words, untold):
    assert unlearnable("SELECT x FROM toys WHERE month >= 5", SQLITE, (words,)) == untold


@pytest.mark.parametrize(("words", "is_many"), [("SummedSizeInBytes", False), ("UnitsInStock", True), ("bytes", True)])
def test_a_symbol_agrees_with_its_verb_as_its_words_do(words, is_many):
    assert is_plural(words) == is_many
