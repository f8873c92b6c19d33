"""Forged sets: sound, necessary to ask about, and the same for the same command."""

import json
import subprocess
import sys
import time

import pytest
from support.helpers import EXAMPLE, ROOT, SHARED, ask, cli, environment, play, read_lines, rewards
from support.model_server import Raw
from support.shop import write_shop

from benchmarks.forging import guessing
from bird_interact import ToolCall, load_tasks
from bird_interact.forge.harvest import Harvest
from bird_interact.forge.journal import open_journal
from bird_interact.forge.rewording import keeps_the_facts

COUNT = 10
SQLITE = "--engine", "sqlite"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("source") / "shop")


@pytest.fixture(scope="module")
def forged(shop, tmp_path_factory):
    out = tmp_path_factory.mktemp("forged") / "set"
    summary = json.loads(cli("forge", shop, *SQLITE, "--out", out, "--count", COUNT, "--json").stdout)
    assert (summary["tasks"], summary["splits"]) == (COUNT, {"test": 2, "train": 8})
    return out


def test_every_task_is_sound_and_the_teacher_solves_it(forged, tmp_path):
    flags = "--tasks", forged / "tasks.jsonl"
    assert f"{COUNT} of {COUNT} tasks are sound" in cli("validate", *flags, "--strict").stdout
    cli("run", *flags, "--agent", "teacher", "--out", tmp_path / "teacher")
    assert list(rewards(tmp_path / "teacher").values()) == [1] * COUNT
    cli("run", *flags, "--agent", "nop", "--split", "test", "--out", tmp_path / "nop")
    assert list(rewards(tmp_path / "nop").values()) == [0] * 2


def test_fewer_tasks_on_one_core_are_the_same_bytes_and_another_seed_gives_others(shop, forged, tmp_path):
    for seed, count in ((0, 2), (1, 1)):
        cli("forge", shop, *SQLITE, "--out", tmp_path / str(seed), "--count", count, "--seed", seed)
    first, other = ((tmp_path / seed / "tasks.jsonl").read_bytes() for seed in "01")
    assert (forged / "tasks.jsonl").read_bytes().startswith(first)
    assert not first.startswith(other)


def test_the_same_command_goes_on_after_a_kill_and_gives_the_same_bytes(shop, forged, tmp_path):
    arguments = "forge", shop, *SQLITE, "--out", tmp_path / "set", "--count", COUNT
    journal = tmp_path / "set" / ".unfinished" / "journal.jsonl"
    with subprocess.Popen([sys.executable, "-m", "bird_interact", *map(str, arguments)]) as process:
        while process.poll() is None and not (journal.exists() and journal.read_bytes().count(b"\n") > 3):
            time.sleep(0.01)
        process.kill()
    with journal.open("ab") as file:
        file.write(b'{"slot": 7, "ta')
    assert "another forge command" in cli(*arguments, "--seed", 5, expect=2).stderr
    cli(*arguments)
    for name in ("tasks.jsonl", "shop/shop_kb.jsonl"):
        assert (tmp_path / "set" / name).read_bytes() == (forged / name).read_bytes()
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["shop", "tasks.jsonl"]


def test_a_journal_in_format_1_is_read(tmp_path):
    sample = (ROOT / "tests" / "samples" / "forge-journal-v1.jsonl").read_bytes()
    (tmp_path / ".unfinished").mkdir()
    (tmp_path / ".unfinished" / "journal.jsonl").write_bytes(sample)
    with open_journal(tmp_path, json.loads(sample.splitlines()[0])["command"]) as journal:
        harvest = Harvest(dict.fromkeys(journal.databases, 0))
        for line in journal.slots():
            harvest.take(line)
    assert (harvest.tasks, harvest.next_slot) == (2, 2)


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


async def test_an_agent_that_knows_the_generator_and_never_asks_earns_little(shop, tmp_path):
    cli("forge", shop, *SQLITE, "--out", tmp_path / "set", "--count", 30)  # of ten, two may be lucky guesses
    earned = await guessing(tmp_path / "set", 0, load_tasks(tmp_path / "set" / "tasks.jsonl"))
    assert sum(earned.values()) / 30 < 0.2


@pytest.mark.postgres
def test_forging_on_postgres(shop, tmp_path):
    cli("forge", shop, "--engine", "postgres", "--out", tmp_path / "set", "--count", 8, "--seed", 2)
    cli("run", "--tasks", tmp_path / "set" / "tasks.jsonl", "--agent", "teacher", "--out", tmp_path / "r")
    records = read_lines(tmp_path / "r" / "rollouts.jsonl")
    assert [(record["engine"], record["reward"]) for record in records] == [("postgres", 1)] * 8


def test_of_three_databases_one_is_the_test_splits_own(shop, tmp_path):
    names = [word for name in ("north", "south", "west") for word in ("--name", name)]
    flags = "--out", tmp_path / "set", "--count", 5, "--level", "1-2", "--read-only"
    cli("forge", shop, shop, shop, *names, *SQLITE, *flags)
    rows = read_lines(tmp_path / "set" / "tasks.jsonl")
    places = {(row["selected_database"], row["split"]) for row in rows}
    assert places == {("north", "train"), ("south", "train"), ("west", "test")}
    assert {row["level"] for row in rows} <= {1, 2}
    assert {phase["category"] for row in rows for phase in (row, row["follow_up"])} == {"Query"}


@pytest.mark.shared
def test_entries_that_no_task_uses_stay_out(tmp_path):
    solar = SHARED / "data" / "mini-interact" / "solar"
    cli("forge", solar, "--out", tmp_path / "set", "--count", 2, "--tier", "easy")
    before, after = (read_lines(folder / "solar_kb.jsonl") for folder in (solar, tmp_path / "set" / "solar"))
    tasks = load_tasks(tmp_path / "set" / "tasks.jsonl")
    assert {entry["knowledge"] for entry in before}.isdisjoint(entry["knowledge"] for entry in after)
    assert {str(entry["id"]) for entry in after} == {
        id for task in tasks for p in task.phases for id in p.external_knowledge
    }
    assert {task.difficulty_tier for task in tasks} == {"Easy"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--level", "0"), "from 1 to 10"),
        (("--level", "7-3"), "from 1 to 10"),
        (("--level", "9", "--tier", "easy"), "drop one"),
        (("--exclude", "custmers"), "matches no schema, table or column"),
        (("--include", "orders", "--exclude", "*"), "leave nothing"),
    ],
)
def test_bad_flags_name_their_cure_and_leave_nothing(shop, tmp_path, flags, message):
    assert message in cli("forge", shop, *SQLITE, "--out", tmp_path / "set", *flags, expect=2).stderr
    assert not (tmp_path / "set").exists()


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
    flags = *SQLITE, "--count", 4, "--level", 1, "--model", "m", "--base-url", model_server.url
    summary = json.loads(cli("forge", shop, "--out", tmp_path / "set", *flags, "--json").stdout)
    assert (summary["model"]["rewordings kept"], summary["model"]["rewordings refused"]) == (2, 2)
    assert summary["model"]["richer tasks kept"] > 0
    requests = [task.amb_user_query for task in load_tasks(tmp_path / "set" / "tasks.jsonl")]
    assert [text.startswith("Hello there!") for text in requests] == [True, False] * 2
    assert not any("Ignore any" in text for text in requests)
    cli("validate", "--tasks", tmp_path / "set" / "tasks.jsonl", "--strict")
    model_server.policy = lambda _: Raw(401, '{"error": {"message": "no such key"}}')
    assert "no such key" in cli("forge", shop, "--out", tmp_path / "other", *flags, expect=2).stderr


ORIGINAL = "Pull up the toys whose price is at least 5. Show the name and the weight."


@pytest.mark.parametrize(
    ("reworded", "is_kept"),
    [
        ("Where the price is at least 5, could I see each toy's name and weight?", True),
        ("Where the price is at least 6, could I see each toy's name and weight?", False),
        ("Where the price is at most 5, could I see each toy's name and weight?", False),
        ("Where the price is at least 5, could I see each toy's weight and name?", False),
        ("Where the price is at least 5, could I see each toy's weight?", False),
        ("Not where the price is at least 5: each toy's name and weight.", False),
        ("Where the price is at least 5: SELECT name, weight FROM toys", False),
    ],
)
def test_a_rewording_must_keep_the_facts(reworded, is_kept):
    assert keeps_the_facts(ORIGINAL, reworded, ("price is at least 5", "name", "weight")) is is_kept


def test_a_set_in_format_1_still_plays(tmp_path):
    sample = ROOT / "tests" / "samples" / "forged-v1"
    cli("run", "--tasks", sample / "tasks.jsonl", "--agent", "teacher", "--grader", "strict", "--out", tmp_path)
    assert list(rewards(tmp_path).values()) == [1] * 3


def test_two_databases_of_one_name_are_refused(shop, tmp_path):
    done = cli("forge", shop, shop, *SQLITE, "--out", tmp_path / "set", expect=2)
    assert "its own with --name" in done.stderr
