"""The proof refuses a task that is bad in each way that it checks."""

import copy
from dataclasses import replace

import pytest
from support.shop import write_shop

from bird_interact.audits.constants import unlearnable
from bird_interact.core.task import Task
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.forge import expressions
from bird_interact.forge.generator import ForgeSettings, Slot, TaskGenerator
from bird_interact.forge.harvest import Harvest
from bird_interact.forge.proving import flaw
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.workers import open_generators


@pytest.fixture(scope="module")
async def proven(tmp_path_factory):
    """The first easy query whose only doubts are in its own words, and a way to put others to the proof."""
    shop = write_shop(tmp_path_factory.mktemp("source") / "shop")
    generator = TaskGenerator(ForgeSettings(shop.parent, 0, (1,), is_read_only=True))
    for number in range(30):
        design, _ = await generator.draw(slot := Slot(number, "shop", "train"), 0)
        is_plain = all(doubt.kind != "knowledge" for doubt in design.first.answers)
        if is_plain and unlearnable(statements(design.first.plan, SQLITE)[0], SQLITE, ()):
            made = await generator.proven(design, slot)
            if not isinstance(made, str):
                break

    async def flaw_of(design, row):
        return await flaw(generator._environment, design, Task.model_validate(row))

    yield design, made.row, flaw_of
    await generator.close()


def points_of(row):
    return row["user_query_ambiguity"]["critical_ambiguity"]


def same_follow_up(row):
    row["follow_up"] = {name: row[name] for name in ("query", "sol_sql", "category", "conditions")}


def untold_number(row):
    for point in points_of(row):
        point["answer"] = "Quite a lot."


def answer_in_sql(row):
    points_of(row)[0]["answer"] = row["sol_sql"][0]


def broken_follow_up(row):
    row["follow_up"]["sol_sql"] = ["SELECT nothing"]


async def test_the_task_itself_passes(proven):
    design, row, flaw_of = proven
    assert await flaw_of(design, row) is None


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (same_follow_up, "validate finds: same_answer"),
        (broken_follow_up, "validate finds: solution"),
        (untold_number, "the solution has a number that nobody is told"),
        (answer_in_sql, "the user does not give the answer to a vague point"),
    ],
)
async def test_a_spoilt_task_is_refused(proven, spoil, expected):
    design, row, flaw_of = proven
    spoil(row := copy.deepcopy(row))
    assert await flaw_of(design, row) == expected


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (lambda point: (point.meant,) * 50, "a vague point gives the same result however it is read"),
        (lambda point: point.others[:2], "too few readings differ, so it could be guessed"),
    ],
)
async def test_a_task_that_needs_no_question_is_refused(proven, others, expected):
    design, row, flaw_of = proven
    narrowed = {doubt: replace(doubt, others=others(doubt)) for doubt in design.first.answers}
    first = replace(
        design.first, plan=expressions.replaced(design.first.plan, narrowed), answers=dict.fromkeys(narrowed.values())
    )
    assert await flaw_of(replace(design, first=first), row) == expected


async def test_a_new_process_makes_the_same_task(tmp_path, monkeypatch):
    monkeypatch.setattr("bird_interact.forge.workers._CALLS_FOR_A_PROCESS", 1)
    async with open_generators(ForgeSettings(write_shop(tmp_path / "shop").parent, 0, (2,)), 1) as generators:
        first, before = await generators.call(TaskGenerator.make, Slot(0, "shop", "train")), set(generators._calls)
        assert first.candidate
        assert await generators.call(TaskGenerator.make, Slot(0, "shop", "train")) == first
        assert before.isdisjoint(generators._calls)


async def test_knowing_what_is_taken_spares_a_proof_and_changes_no_line(tmp_path):
    generator = TaskGenerator(ForgeSettings(write_shop(tmp_path / "shop").parent, 0, (2,)))
    harvest, slot = Harvest({"shop": 0}), Slot(0, "shop", "train")
    try:
        unaware = await generator.make(slot)
        harvest.take(harvest.line_for(0, "shop", unaware))
        aware = await generator.make(slot, harvest.secrets)
    finally:
        await generator.close()
    assert (bool(unaware.candidate), aware.candidate) == (True, None)
    assert harvest.line_for(1, "shop", aware) == harvest.line_for(1, "shop", unaware)
    assert harvest.line_for(1, "shop", aware)["task"] is None
