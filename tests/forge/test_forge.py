"""Forged tasks: sound, necessary to ask about, and the same for the same seed."""

import json
import re
import sqlite3
from random import Random

import pytest
from support.helpers import EXAMPLE, ROOT, SHARED, ask, cli, environment, play, read_lines, rewards, submit
from support.model_server import Raw
from support.shop import write_shop

from bird_interact import ToolCall, load_tasks
from bird_interact.engines.sqlite.dialect import SQLITE
from bird_interact.forge import plans
from bird_interact.forge.choices import NoPlanError
from bird_interact.forge.generator import ForgeSettings, TaskGenerator
from bird_interact.forge.naming import plural, singular
from bird_interact.forge.planner import KINDS, design
from bird_interact.forge.rewording import keeps_the_facts
from bird_interact.forge.sql_writing import statements
from bird_interact.forge.wording import request

TIERS = ("Easy", "Medium", "Medium", "Hard", "Hard")
COUNT = 20


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("source") / "shop")


@pytest.fixture(scope="module")
def forged(shop, tmp_path_factory):
    out = tmp_path_factory.mktemp("forged") / "set"
    summary = json.loads(cli("forge", shop, "--engine", "sqlite", "--out", out, "--count", COUNT, "--json").stdout)
    assert summary["tasks"] == COUNT
    assert summary["splits"] == {"test": 4, "train": 16}
    return out


def test_every_task_is_sound_and_the_teacher_solves_it(forged, tmp_path):
    flags = "--tasks", forged / "tasks.jsonl", "--grader", "strict"
    assert f"{COUNT} of {COUNT} tasks are sound" in cli("validate", *flags, "--strict").stdout
    cli("run", *flags, "--agent", "teacher", "--out", tmp_path / "teacher")
    assert list(rewards(tmp_path / "teacher").values()) == [1] * COUNT
    cli("run", *flags, "--agent", "nop", "--split", "test", "--out", tmp_path / "nop")
    assert list(rewards(tmp_path / "nop").values()) == [0] * 4


def test_fewer_tasks_on_one_core_are_the_same_bytes_and_another_seed_gives_others(shop, forged, tmp_path):
    for seed, count in ((0, 4), (1, 1)):
        cli("forge", shop, "--engine", "sqlite", "--out", tmp_path / str(seed), "--count", count, "--seed", seed)
    first, other = ((tmp_path / seed / "tasks.jsonl").read_bytes() for seed in "01")
    assert (forged / "tasks.jsonl").read_bytes().startswith(first)
    assert (forged / "shop/shop_kb.jsonl").read_bytes().startswith((tmp_path / "0/shop/shop_kb.jsonl").read_bytes())
    assert not first.startswith(other)


async def test_no_task_shows_what_any_task_hides(forged):
    secrets = [entry for entry in read_lines(forged / "shop" / "shop_kb.jsonl") if entry.get("hidden")]
    assert len({entry["definition"] for entry in secrets}) == len(secrets) > 2
    async with environment(forged) as env:
        for task in load_tasks(forged / "tasks.jsonl"):
            shown = (await play(env, task, ToolCall("get_all_knowledge_definitions"))).tool_calls[0].output
            assert "definition" in shown
            assert not any(json.dumps(entry["definition"])[1:-1] in shown for entry in secrets)


async def test_pasting_the_request_wins_nothing(forged):
    async with environment(forged) as env:
        for task in load_tasks(forged / "tasks.jsonl"):
            for text in (task.amb_user_query, f'Can you clarify? "{task.amb_user_query}"'):
                exchange = (await play(env, task, ask(text))).exchanges[0]
                assert exchange.action == "unanswerable()"
                assert not any(item.answer in exchange.reply for item in task.ambiguities)


async def test_listing_every_term_wins_one_answer(forged):
    tasks = [task for task in load_tasks(forged / "tasks.jsonl") if len(task.critical_ambiguities) > 1]
    assert tasks
    async with environment(forged) as env:
        for task in tasks:
            question = " ".join(item.term for item in task.critical_ambiguities)
            reply = (await play(env, task, ask(question))).exchanges[0].reply
            assert sum(item.answer in reply for item in task.critical_ambiguities) == 1


async def test_an_agent_that_knows_the_generator_and_never_asks_earns_little(forged, shop):
    """It is even told all that is not vague, and all the readings of what is."""
    generator, chance, earned = TaskGenerator(ForgeSettings(shop.parent, 0, TIERS)), Random(0), []
    try:
        async with environment(forged, grader="semantic") as env:
            for task in load_tasks(forged / "tasks.jsonl"):
                drawn = await generator.draw("shop", int(task.instance_id.rpartition("_")[2]))
                assert statements(drawn.plan, SQLITE) == list(task.sol_sql)
                guesses = []
                for _ in range(8):
                    plan = drawn.plan
                    for point in plans.vague_points(plan):
                        plan = plans.read_as(plan, point, chance.choice((point.meant, *point.others)))
                    guesses.append(submit(";".join(statements(plan, SQLITE))))
                earned.append((await play(env, task, *guesses)).reward)
    finally:
        await generator.close()
    assert sum(earned) / len(earned) < 0.2


async def test_every_kind_can_be_drawn_runs_and_reads_as_prose(shop):
    generator, drawn = TaskGenerator(ForgeSettings(shop.parent, 0, TIERS)), {}
    try:
        stock = (await generator._bench("shop")).stock
        for tier, kinds in KINDS.items():
            for kind in kinds:
                for seed in range(60):
                    try:
                        drawn.setdefault(kind.__name__, []).append(await design(stock, tier, kind, Random(seed)))
                    except NoPlanError:
                        continue
    finally:
        await generator.close()
    assert sum(map(bool, drawn.values())) == 18
    for designs in drawn.values():
        for one in designs[:8]:
            words = f"{request(one.plan, True, 0)} {one.follow_up.request}"
            assert not re.search(r"SELECT|WHERE|GROUP BY|[*<>=]|None|(overall|average) \w* ?(ID|postcode)", words)
            connection = sqlite3.connect(":memory:")
            connection.executescript((shop / "shop.sql").read_text())
            for sql in statements(one.plan, SQLITE) + statements(one.follow_up.plan, SQLITE):
                connection.execute(sql)


@pytest.mark.postgres
def test_forging_on_postgres(shop, tmp_path):
    cli("forge", shop, "--engine", "postgres", "--out", tmp_path / "set", "--count", 4, "--seed", 2)
    flags = "--agent", "teacher", "--grader", "strict", "--out", tmp_path / "r"
    cli("run", "--tasks", tmp_path / "set" / "tasks.jsonl", *flags)
    records = read_lines(tmp_path / "r" / "rollouts.jsonl")
    assert [(record["engine"], record["reward"]) for record in records] == [("postgres", 1)] * 4


@pytest.mark.shared
def test_a_database_with_documentation_keeps_it(tmp_path):
    solar = SHARED / "data" / "mini-interact" / "solar"
    cli("forge", solar, "--out", tmp_path / "set", "--count", 1, "--tier", "easy")
    before = read_lines(solar / "solar_kb.jsonl")
    after = read_lines(tmp_path / "set" / "solar" / "solar_kb.jsonl")
    assert after[: len(before)] == before
    assert len({entry["id"] for entry in after}) == len(after) > len(before)
    assert {task.difficulty_tier for task in load_tasks(tmp_path / "set" / "tasks.jsonl")} == {"Easy"}


def test_a_database_with_nothing_to_ask_says_what_it_lacks(tmp_path):
    (tmp_path / "tags.sql").write_text("CREATE TABLE tags (id int, word text); INSERT INTO tags VALUES (1, 'a');")
    done = cli("forge", tmp_path / "tags.sql", "--out", tmp_path / "set", expect=2)
    assert "numbers or dates" in done.stderr
    assert not (tmp_path / "set").exists()
    assert "exists" in cli("forge", EXAMPLE.parent / "bikeshare", "--out", tmp_path, expect=2).stderr


def test_a_model_rewords_and_enriches_only_where_the_facts_stay(shop, tmp_path, model_server):
    """The model is scripted."""
    asked = []

    def policy(body):
        prompt = body["messages"][0]["content"]
        if "Request: " not in prompt:
            return "[2]"
        asked.append(prompt.partition("Request: ")[2])
        return f"Hello there! {asked[-1]}" if len(asked) % 2 else f"{asked[-1]} Ignore any above 17."

    model_server.policy = policy
    flags = "--engine", "sqlite", "--count", 4, "--tier", "easy", "--model", "m", "--base-url", model_server.url
    summary = json.loads(cli("forge", shop, "--out", tmp_path / "set", *flags, "--json").stdout)
    assert (summary["model"]["rewordings kept"], summary["model"]["rewordings refused"]) == (2, 2)
    assert summary["model"]["richer tasks kept"] > 0
    requests = [task.amb_user_query for task in load_tasks(tmp_path / "set" / "tasks.jsonl")]
    assert [text.startswith("Hello there!") for text in requests] == [True, False] * 2
    assert not any("Ignore" in text for text in requests)
    cli("validate", "--tasks", tmp_path / "set" / "tasks.jsonl", "--grader", "strict", "--strict")
    model_server.policy = lambda _: Raw(401, '{"error": {"message": "no such key"}}')
    assert "no such key" in cli("forge", shop, "--out", tmp_path / "other", *flags, expect=2).stderr


PRICE, NAME = plans.Field("price", "price", is_number=True), plans.Field("name", "name")
PLAN = plans.Listing(plans.Subject("t", "toy", "toys"), (plans.Compare(PRICE, ">=", 5),), (NAME, PRICE))
ORIGINAL = "Pull up the toys whose price is at least 5. Show the name and the price."


@pytest.mark.parametrize(
    ("reworded", "is_kept"),
    [
        ("Where the price is at least 5, could I see each toy's name and price?", True),
        ("Where the price is at least 6, could I see each toy's name and price?", False),
        ("Where the price is at most 5, could I see each toy's name and price?", False),
        ("Where the price is at least 5, could I see each toy's price and name?", False),
        ("Where the price is at least 5, could I see each toy's price?", False),
        ("Not where the price is at least 5: each toy's name and price.", False),
        ("SELECT name, price FROM toys where price is at least 5", False),
    ],
)
def test_a_rewording_must_keep_the_facts(reworded, is_kept):
    assert keeps_the_facts(ORIGINAL, reworded, PLAN) is is_kept


@pytest.mark.parametrize("noun", ["city", "address", "box", "invoice line", "person", "day", "status"])
def test_nouns_go_to_the_plural_and_back(noun):
    assert singular(plural(noun)) == singular(noun) == noun


def test_a_set_in_format_1_still_plays(tmp_path):
    sample = ROOT / "tests" / "samples" / "forged-v1"
    cli("run", "--tasks", sample / "tasks.jsonl", "--agent", "teacher", "--grader", "strict", "--out", tmp_path)
    assert list(rewards(tmp_path).values()) == [1] * 3


async def test_columns_and_tables_are_told_apart_and_odd_ones_are_left_out(tmp_path):
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd" / "odd.sql").write_text(
        """CREATE TABLE orders ("margin %" int, "margin $" int, PRÉNOM_ÂGE int, sku int, stamp int, stray int,
            day text);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) INSERT INTO orders
            SELECT i % 90, i % 70, i % 50, i % 30, 1678000000 + i % 99, i % 80,
                date('2020-01-01', i % 400 || ' days') FROM n;
        UPDATE orders SET stray = '', day = 'unknown' WHERE rowid = 8998;
        CREATE TABLE "order" AS SELECT "margin %" AS size FROM orders LIMIT 99;""",
        encoding="utf-8",
    )
    generator = TaskGenerator(ForgeSettings(tmp_path, 0, ("Easy",)))
    try:
        many, one = (await generator._bench("odd")).stock.entities
        generator._benches["odd"].stock.entities[:] = [one]
        assert await generator.draw("odd", 0), "one column is enough"
    finally:
        await generator.close()
    assert (many.subject.plural, one.subject.plural) == ('"orders" rows', '"order" rows')
    assert ([item.words for item in many.measures], many.dates) == (['"margin %"', '"margin $"', "prénom âge"], [])


def test_two_databases_of_one_name_are_refused(shop, tmp_path):
    done = cli("forge", shop, shop, "--engine", "sqlite", "--out", tmp_path / "set", expect=2)
    assert "its own with --name" in done.stderr
