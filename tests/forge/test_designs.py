"""What is drawn, before any proof: every kind runs, reads as prose, and is as hard as its level says."""

import contextlib
import re
import sqlite3
from random import Random
from statistics import mean

import pytest
from support.shop import write_shop

from bird_interact.agents.teacher import lesson
from bird_interact.core.settings import Settings
from bird_interact.core.task import Task
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.forge import expressions as e
from bird_interact.forge.definitions import definition
from bird_interact.forge.designs import chooser, draw_design
from bird_interact.forge.generator import ForgeSettings, Slot, TaskGenerator
from bird_interact.forge.idioms import forms
from bird_interact.forge.levels import difficulty
from bird_interact.forge.naming import plural, singular
from bird_interact.forge.phrases import Phrases, banks
from bird_interact.forge.planner import KINDS
from bird_interact.forge.plans import Delete, Guard, NoPlanError, Query
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.stock import cuts
from bird_interact.forge.writing import candidate
from bird_interact.prompts import Prompts

TOY = e.Subject("toys", "toy", "toys")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("source") / "shop")


@pytest.fixture(scope="module")
async def drawn(shop):
    """Six designs of each kind that SQLite allows, four of them at the hardest level."""
    generator, designs = TaskGenerator(ForgeSettings(shop.parent, 0)), []
    try:
        stock = (await generator._bench("shop")).stock
        for kind in KINDS.keys() - {"function"}:
            found = []
            for seed in range(80):
                with contextlib.suppress(NoPlanError):
                    if len(found) < 6:
                        level = difficulty().levels[-1 if len(found) < 4 else 3]
                        choose = chooser(stock, level, kind, Random(f"{kind} {seed}"), seed % 5 == 0)
                        found.append(await draw_design(choose, kind, may_write=True))
            assert found, kind
            designs += found
    finally:
        await generator.close()
    return designs


def test_every_kind_runs_and_reads_as_prose(shop, drawn):
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript((shop / "shop.sql").read_text())
        for design in drawn:
            words = " ".join([design.first.request, design.follow_up.request, *design.first.answers.values()])
            assert not re.search(r"SELECT|WHERE|GROUP BY|[<>{}\[\]]|None|a/an|  |postcode|shelf", words), words
            assert not re.search(r" and (with|having) ", words), words
            connection.execute("BEGIN")
            for sql in statements(design.first.plan, SQLITE) + statements(design.follow_up.plan, SQLITE):
                connection.execute(sql)
            connection.execute("ROLLBACK")


def test_the_benchmarks_parts_doubts_and_follow_ups_all_occur(drawn):
    rows = [candidate(design, "t", "shop", "train", SQLITE, 900).row for design in drawn]
    parts = {part for row in rows for part in row["parts"]}
    assert parts >= {
        "outer_join",
        "json",
        "number_in_text",
        "maths",
        "statistic",
        "conditional_aggregate",
        "terms_5_deep",
    }
    kinds = {doubt.kind for design in drawn for doubt in design.first.answers}
    assert kinds >= {"knowledge", "knowledge_linking", "semantic", "intent", "sort", "decimal", "null", "join"}
    assert {design.follow_up.kind for design in drawn} == difficulty().follow_ups.keys()
    doubts = [doubt for design in drawn for doubt in design.first.answers if doubt.kind == "knowledge_linking"]
    assert {doubt.is_critical for doubt in doubts} == {True, False}, "some are settled by looking"


def test_a_link_in_the_middle_of_a_chain_may_be_hidden(drawn):
    hidden = [(design, doubt) for design in drawn for doubt in design.first.answers if doubt.kind == "knowledge"]
    assert any(
        e.depth(doubt) > 1
        and e.depth(design.first.plan) > e.depth(doubt)
        and doubt.meant.name not in design.first.request
        for design, doubt in hidden
    )


def test_the_answer_on_a_hidden_rule_may_name_a_further_hidden_term(drawn):
    def is_a_chain(design):
        hidden = {doubt.term: answer for doubt, answer in design.first.answers.items() if doubt.kind == "knowledge"}
        return any(term in answer for term in hidden for other, answer in hidden.items() if other != term)

    row = candidate(next(filter(is_a_chain, drawn)), "t", "shop", "train", SQLITE, 900).row
    link, head = (item["term"] for item in row["knowledge_ambiguity"])
    steps = lesson(Task.model_validate(row), Settings(), Prompts())
    asked = [step.call.arguments["question"] for step in steps if step.call.name == "ask"]
    assert link not in asked[0], f"nobody knows of it before {head} is explained"
    assert link in " ".join(asked[1:])


def test_no_rows_are_deleted_or_refused_for_being_good(drawn):
    plans = [design.first.plan for design in drawn if isinstance(design.first.plan, Delete | Guard)]
    rules = [term.name.split()[0] for plan in plans for term in e.found_in(plan.filters, e.Term) if term.plural]
    assert len(rules) > 5
    assert set(rules).isdisjoint(banks().names.praising_rules)


def test_a_class_that_is_shown_has_rows_under_each_of_its_labels(shop, drawn):
    stages = [design.first.plan.first_stage for design in drawn if isinstance(design.first.plan, Query)]
    classes = [
        (stage, value)
        for stage in stages
        for value in e.resolved(stage.outputs)
        if stage.filters and isinstance(value, e.Term) and e.type_of(value) == "text"
    ]
    assert len(classes) > 3
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((shop / "shop.sql").read_text())
        for stage, value in classes:
            [sql] = statements(Query(stage.source, (value,), stage.filters), SQLITE)
            labels = {part.value for part in value.body.parts if isinstance(part, e.Constant)}
            assert {label for (label,) in connection.execute(sql)} == {text for text in labels if isinstance(text, str)}


def test_no_query_shows_a_column_twice(drawn):
    for phase in (phase for design in drawn for phase in (design.first, design.follow_up)):
        if isinstance(phase.plan, Query):
            assert len(set(e.resolved(phase.plan.outputs))) == len(phase.plan.outputs), phase.request


async def test_a_higher_level_gives_longer_solutions(shop):
    lengths = []
    for level in (1, 5, 10):
        generator = TaskGenerator(ForgeSettings(shop.parent, 0, (level,)))
        try:
            designs = [(await generator.draw(Slot(number, "shop", "train"), 0))[0] for number in range(12)]
        finally:
            await generator.close()
        lengths.append(mean(len(" ".join(statements(design.first.plan, SQLITE))) for design in designs))
    assert 1.5 * lengths[0] < lengths[1] < lengths[2] / 1.5


def test_the_test_split_has_its_own_phrasings():
    values = dict.fromkeys(re.findall(r"\{(\w+)\}", str(banks())), "X")
    del values["is"], values["a"]
    for bank in ("listing", "show", ">=", "high", "narrow", "means"):
        train, test = (
            {Phrases(Random(seed), is_test).say(bank, **values) for seed in range(200)} for is_test in (False, True)
        )
        assert train.isdisjoint(test)
        assert len(train) > len(test) > 0


def test_a_term_is_written_alike_in_sql_in_latex_and_plainly():
    price, weight = e.Column("price", "price", "number"), e.Column("wt", "weight", "number")
    padded = next(form for form in forms()["ratio"] if form.name == "per_padded")
    density = e.Term("Toy Density Ratio", e.Idiom(padded, (price, weight, e.number(5))), "TDR")
    merit = e.Term("Toy Merit Index", e.Arithmetic(e.number(3), "*", e.Function("sqrt", density)), "TMI")

    def told(term, is_test, **options):
        return {definition(term, TOY, Phrases(Random(seed), is_test), **options) for seed in range(300)}

    assert {
        "TDR = price / (wt + 5). Here wt is the weight.",
        "Divide the price by the sum of the weight and 5. Here wt stands for the weight.",
    } < told(density, False)
    assert told(density, True) == {
        "The denominator is 5 more than the weight, and the numerator is the price. "
        "To spell it out: wt gives the weight."
    }
    written = r"TMI = 3 \times \sqrt{\text{TDR}}, \text{where TDR is the Toy Density Ratio.}"
    assert written in told(merit, False, is_written=True)
    assert statements(Query(TOY, (merit,), is_staged=True), SQLITE) == [
        "WITH scored AS (SELECT CAST(t.price AS REAL) / (t.wt + 5) AS tdr FROM toys AS t),\n"
        "derived AS (SELECT *, 3 * SQRT(tdr) AS tmi FROM scored)\n"
        "SELECT tmi FROM derived"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_each_cut_parts_the_values_in_another_place_and_lies_on_no_fraction(seed):
    chance = Random(seed)
    values = sorted(round(chance.uniform(0, 10 ** chance.randint(0, 5)), 2) for _ in range(200))
    found = [float(cut) for cut in cuts(values, 0.2, 0.8)]
    assert len({sum(value < cut for value in values) for cut in found}) == len(found) > 5
    assert set(found).isdisjoint(values)


@pytest.mark.parametrize("noun", ["city", "address", "box", "invoice line", "person", "day", "status"])
def test_nouns_go_to_the_plural_and_back(noun):
    assert singular(plural(noun)) == singular(noun) == noun


async def test_columns_and_tables_are_told_apart_and_odd_ones_are_left_out(tmp_path):
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd" / "odd.sql").write_text(
        """CREATE TABLE orders ("margin %" int, "margin $" int, PRÉNOM_ÂGE int, sku int, stamp int, stray int,
            day text, status int, urgency int);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) INSERT INTO orders
            SELECT i % 90, i % 70, i % 50, i % 30, 1678000000 + i % 99, i % 80,
                date('2020-01-01', i % 400 || ' days'), i % 31, i % 4 FROM n;
        UPDATE orders SET stray = '', day = 'unknown' WHERE rowid = 8998;
        CREATE TABLE "order" AS SELECT "margin %" AS size FROM orders LIMIT 99;""",
        encoding="utf-8",
    )
    generator = TaskGenerator(ForgeSettings(tmp_path, 0, (1,)))
    try:
        many, one = (await generator._bench("odd")).stock.entities
        generator._benches["odd"].stock.entities[:] = [one]
        assert any([await generator.draw(Slot(n, "odd", "train"), 0) for n in range(3)]), "one column is enough"
    finally:
        await generator.close()
    assert (many.subject.plural, one.subject.plural) == ('"orders" rows', '"order" rows')
    assert ([item.words for item in many.measures], many.dates) == (['"margin %"', '"margin $"', "prénom âge"], [])


async def test_what_is_known_of_a_measure_holds_past_the_rows_that_are_looked_at(tmp_path):
    (tmp_path / "big").mkdir()
    (tmp_path / "big" / "big.sql").write_text(
        """CREATE TABLE parcels (id integer PRIMARY KEY, weight int);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
        INSERT INTO parcels SELECT i, CASE WHEN i < 6000 THEN 10 + i % 90 ELSE 0 END FROM n;"""
    )
    generator = TaskGenerator(ForgeSettings(tmp_path, 0, (1,)))
    try:
        stock = (await generator._bench("big")).stock
        [parcels] = stock.entities
        [weight] = parcels.measures
        assert (await stock.values(parcels.subject, weight))[0] == 0
        with pytest.raises(NoPlanError):
            await stock.values(parcels.subject, e.Arithmetic(e.number(1), "/", weight))
    finally:
        await generator.close()


def test_no_loose_word_for_a_rule_is_the_label_of_a_class():
    """Else a request for "major" rows points at the class that has a 'Major' as well."""
    names = banks().names
    labels = {label.lower() for each in names.labels + names.praising_labels for label in each}
    assert not labels & {word for rules in names.rules.values() for words in rules.values() for word in words}
