"""A user's own agent, grader, simulated user and prompts."""

import asyncio
import json
import shutil

import pytest
from support.helpers import EXAMPLE, ROOT, TASKS, ask, cli, environment, play, read_lines, rewards, submit, task
from support.model_server import in_order
from support.serving import run, served

from bird_interact import InputError, Message, Settings, load_agent, read_records, run_many, run_to_folder
from bird_interact.core.replies import fenced
from bird_interact.prompts import Prompts

TASK = TASKS["bikeshare_1"]
MINE = f"""
import os
from bird_interact import Message, ToolCall

ANSWERS = {[phase.solution for phase in TASK.phases]!r}

def plain(episode):
    if os.environ.get("CRASH") and episode.repeat:
        raise ValueError("oops")
    for sql in ANSWERS if episode.request == {TASK.amb_user_query!r} else ():
        episode.report.messages.append(dict(role="assistant", content=sql))
        episode.step(ToolCall("submit", {{"sql": sql}}) if episode.tools else Message(f"```sql\\n{{sql}}\\n```"))

class Quiet:
    def __init__(self, settings):
        self.words = f"mode {{settings.mode}}"
    def session(self, seat):
        return self
    async def start(self): pass
    async def turn(self, message): return self.words
    async def close(self): pass

class AnyCount:
    def grade(self, attempt):
        return len(attempt.rows) == len(attempt.solution_rows)

async def echo(question):
    return question.text.upper()

def crashing(_):
    return next(iter(()))

number = 3
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def one_task(out, *flags, **options):
    return cli("run", "--tasks", EXAMPLE, "--limit", 1, "--out", out, *flags, **options)


@pytest.mark.parametrize(
    "flags", [["mine:plain"], ["mine.py:plain", "--mode", "c"], ["mine:plain", "--transport", "mcp"]]
)
def test_a_function_by_module_or_by_file(mine, tmp_path, flags):
    one_task(tmp_path / "r", "--agent", *flags, cwd=tmp_path)
    assert rewards(tmp_path / "r") == {"bikeshare_1": 1}


def test_a_crash_fails_one_episode_and_resume_finishes_the_run_unless_the_code_changed(mine, tmp_path):
    flags = "--agent", "mine.py:plain", "--repeats", 2
    done = one_task(tmp_path / "r", *flags, cwd=tmp_path, env={"CRASH": "1"}, expect=1)
    assert "1 scored, 0 masked, 1 failed" in done.stdout
    assert "mine.py, line 9" in done.stdout
    moved = mine.rename(tmp_path / "moved.py")
    cli("resume", tmp_path / "r", "--agent", f"{moved}:plain")
    assert [record.reward for record in read_records(tmp_path / "r")] == [1, 1]
    mine.write_text(MINE + "# edited")
    assert "agent has changed" in cli("resume", tmp_path / "r", expect=2).stderr


async def test_served_with_every_flag_and_as_an_agent_server(mine, tmp_path):
    with served(tmp_path, "--protocol", "agent", "--agent", f"{mine}:plain") as (_, agent_url):
        for agent, mode in ((f"{mine}:plain", "a"), (f"gym:{agent_url}", "c")):
            flags = "--agent", agent, "--grader", "semantic", "--engine", "sqlite", "--user", f"{mine}:echo"
            with served(tmp_path, *flags, tasks=EXAMPLE, mode=mode) as (_, url):
                result = (await run(url))["result"]
            assert (result["reward"], result["grader"], result["user"]) == (1, "semantic", "own:echo")


async def test_a_function_sees_every_reply_of_a_conversation():
    seen = []

    async def agent(episode):
        for text in ("Who is a regular?", fenced("SELECT nope"), fenced("SELECT 1")):
            seen.append(await episode.step(Message(text)))
        seen.append(episode.done)

    async with environment(mode="c") as env:
        [record] = await run_many(env, [TASK], agent)
    assert [(reply.is_error, reply.done) for reply in seen[:3]] == [(False, False), (True, False), (False, True)]
    assert ([reply.text for reply in seen[:3]], seen[3]) == ([turn.content for turn in record.turns[2::2]], True)


async def test_no_kind_of_crash_ends_the_other_episodes(mine):
    class Fragile:
        def session(self, seat):
            return {0: load_agent("nop")}[seat.repeat].session(seat)

        async def close(self):
            pass

    async def leaving(episode):
        if episode.repeat:
            raise SystemExit(3)

    def misusing(episode):
        episode.step("Done." if episode.repeat else Message("Done."))

    async def forgetful(episode):
        if episode.repeat:
            episode.step(Message("Done."))

    def cancelling(episode):
        episode.report.messages.append(object())
        episode.report.usage = "many"
        if episode.repeat:
            raise asyncio.CancelledError

    async with environment() as env:
        for agent in (
            Fragile,
            leaving,
            misusing,
            forgetful,
            cancelling,
            lambda episode: episode.repeat and next(iter(())),
        ):
            records = await run_many(env, [TASK], agent, repeats=2)
            assert [record.outcome for record in records] == ["scored", "failed"]
            assert type(records[0]).model_validate_json(records[0].model_dump_json()) == records[0]
        [record] = await run_many(env, [TASK], load_agent(f"{mine}:Quiet"))
    assert record.turns[-1].content == "mode a"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{}:absent", "defines no absent; it has plain, Quiet"),
        ("{}:number", "is no agent"),
        ("{}x.py:plain", "there is no file"),
        ("absent.module:plain", "there is no module"),
    ],
)
def test_a_wrong_import_path_is_explained(mine, name, message):
    with pytest.raises(InputError, match=message):
        load_agent(name.format(mine))


async def test_an_own_grader_and_user(mine):
    async with environment(grader=f"{mine}:AnyCount", user=f"{mine}:echo") as env:
        record = await play(env, task(), ask("why?"), submit("VALUES (1), (2)"), submit("SELECT 'any'"))
    assert (record.exchanges[0].reply, [item.passed for item in record.phases[0].submissions]) == (
        "WHY?",
        [False, True],
    )
    async with environment(grader=f"{mine}:crashing", user=f"{mine}:crashing") as env:
        records = [await play(env, task(), action) for action in (ask("why?"), submit("SELECT 1"))]
    assert [(record.reward, record.stop_reason) for record in records] == [
        (None, "user_simulator_failed"),
        (None, "grader_failed"),
    ]


async def test_one_call_writes_a_run_folder(tmp_path):
    def agent(episode):
        episode.step(submit(TASK.solution))

    metrics = await run_to_folder(EXAMPLE, agent, tmp_path / "r", Settings(grader="semantic"), limit=1, repeats=2)
    assert (metrics["mean_reward"], metrics["grader"], metrics["scored"]) == (0.7, "semantic", 2)
    assert json.loads(cli("report", tmp_path / "r", "--json").stdout) == metrics
    cli("view", tmp_path / "r", "--export", tmp_path / "page.html")


def test_the_examples(model_server, tmp_path):
    assert len((ROOT / "examples" / "own_agent.py").read_text().splitlines()) < 40
    model_server.policy = in_order("Who is a regular?", "SELECT 1", *(phase.solution for phase in TASK.phases))
    one_task(
        tmp_path, "--agent", "examples/own_agent.py:ask_first", "--prompts", "examples/prompts", cwd=ROOT,
        env={"OPENAI_BASE_URL": model_server.url, "OPENAI_API_KEY": "none", "MODEL": "m"},
    )  # fmt: skip
    [record] = read_records(tmp_path)
    assert (record.reward, record.request) == (1, TASK.amb_user_query)
    assert record.turns[0].content.startswith("You write SQLite")


def test_prompts_are_exported_overridden_and_noticed(model_server, tmp_path):
    prompts = tmp_path / "prompts"
    cli("export", "--format", "prompts", "--out", prompts)
    assert Prompts(prompts).hashes == Prompts().hashes
    one_task(tmp_path / "a", "--agent", "nop")
    (prompts / "tools" / "ask.jinja").write_bytes("Frag nach, für {{ price }}.\r\n".encode("utf-8-sig"))
    one_task(tmp_path / "b", "--model", "m", "--base-url", model_server.url, "--prompts", prompts, "--transport", "mcp")
    assert "Frag nach, für 2 coins." in [tool["function"]["description"] for tool in model_server.requests[0]["tools"]]
    assert "prompt tools/ask has changed" in cli("report", tmp_path / "a", tmp_path / "b").stderr
    (prompts / "rejected.jinja").write_text("No.")
    assert "prompt rejected has changed" in cli("resume", tmp_path / "b", expect=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("opening.jinja", "Hello", "did you mean opening_"),
        ("opening_a.jinja", "{{ solution }}", "solution is not defined"),
        ("opening_a.jinja", "\n{% if %}", "line 2"),
        ("opening_a.jinja", "{{ request.text }}", "has no attribute"),
        ("README.md", "Hello", "holds no prompts"),
    ],
)
def test_a_bad_prompt_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Prompts(tmp_path)


async def test_what_an_agent_writes_is_never_expanded():
    async with environment() as env:
        record = await play(env, task(amb_user_query="{{ 7 * 7 }}"), submit('SELECT "{{ 7 * 7 }}".a'))
    assert "{{ 7 * 7 }}" in record.turns[0].content
    assert "{{ 7 * 7 }}" in record.tool_calls[0].output


def test_a_run_stored_in_format_1_resumes(tmp_path, model_server):
    folder = shutil.copytree(ROOT / "tests" / "samples" / "run-v1", tmp_path / "r")
    cli("resume", folder, "--tasks", EXAMPLE, "--base-url", model_server.url, "--user-base-url", model_server.url)
    assert {line["outcome"] for line in read_lines(folder / "rollouts.jsonl")} == {"scored"}
    assert all(record.request == TASKS[record.task_id].amb_user_query for record in read_records(folder))
