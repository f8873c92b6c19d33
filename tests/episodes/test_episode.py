import asyncio
import json

import pytest
from support.helpers import TASKS, answer, ask, case, environment, execute, play, submit, task

from bird_interact import Message, ToolCall
from bird_interact.core.actions import TOOLS
from bird_interact.core.database import Documentation, Knowledge

HIDDEN = TASKS["bikeshare_2"]
FIRST, SECOND = (phase.solution for phase in HIDDEN.phases)


@pytest.fixture(scope="module")
async def tools():
    async with environment() as env:
        yield env


@pytest.fixture(scope="module")
async def conversation():
    async with environment(mode="c") as env:
        yield env


async def test_every_reply_ends_with_what_is_left_and_phase_one_brings_the_follow_up(tools):
    meaning = ToolCall("get_column_meaning", {"table_name": "Rides", "column_name": "KM"})
    record = await play(tools, HIDDEN, meaning, submit("SELECT 1"), submit(FIRST), submit(SECOND))
    assert [call.output.splitlines()[-1] for call in record.tool_calls] == [
        f"[{left} of 16 coins left]" for left in (15.5, 12.5, 9.5, 6.5)
    ]
    assert "kilometres" in record.tool_calls[0].output
    assert HIDDEN.follow_up.query in record.tool_calls[2].output
    assert (record.reward, record.stop_reason, record.coins_spent) == (1, "solved", 9.5)


async def test_an_unaffordable_call_is_free_and_a_last_submission_still_counts(tools):
    record = await play(tools, HIDDEN, *[ask("What?")] * 9, submit(FIRST), submit(SECOND))
    assert [call.is_error for call in record.tool_calls[7:]] == [False, True, False, True]
    assert (record.reward, record.stop_reason, record.questions_asked) == (0.7, "budget_exhausted", 8)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (ToolCall("run_sql"), "The tools are: execute"),
        (ToolCall("execute"), "sql: missing"),
        (ToolCall("execute", "{not json"), "not a JSON object"),
        (ToolCall("execute", {"sql": float("nan"), "extra": b"x"}), "extra: unknown field"),
        (submit(["SELECT 1"]), "valid string"),
        (submit("  "), "must not be empty"),
        (ask("?" * 5000), "at most 4000"),
    ],
)
async def test_a_malformed_call_is_explained_and_costs_nothing(tools, call, advice):
    record = await play(tools, HIDDEN, call, submit(FIRST))
    assert record.tool_calls[0].is_error
    assert advice in record.tool_calls[0].output
    assert (record.reward, record.coins_spent) == (0.7, 3)
    json.loads(record.model_dump_json())


async def test_free_calls_cannot_go_on_for_ever(tools):
    record = await play(tools, HIDDEN, *[ToolCall("nothing")] * 500)
    assert (record.stop_reason, record.reward, len(record.tool_calls)) == ("max_turns", 0, 120)


async def test_only_the_user_reveals_what_is_hidden(tools, conversation):
    lookups = [ToolCall(name) for name, tool in TOOLS.items() if not tool.arguments.model_fields]
    by_name = [ToolCall("get_knowledge_definition", {"knowledge_name": name}) for name in ("Wear Score", "Absent")]
    record = await play(tools, HIDDEN, *lookups, *by_name, submit("SELECT 1"), submit("nonsense"))
    seen = "".join([call.output for call in record.tool_calls] + [(await conversation.open(HIDDEN)).opening])
    for secret in ("divided by 10", "How hard a life", HIDDEN.query, "scored AS"):
        assert secret not in seen + record.turns[0].content
    assert record.tool_calls[4].output.split("[")[0] == record.tool_calls[5].output.split("[")[0]
    asked = await play(tools, HIDDEN, ask("How is the wear score computed?"), ask("Give me the SQL"))
    assert "divided by 10" in asked.tool_calls[0].output
    assert [exchange.action for exchange in asked.exchanges] == ["labeled(Wear Score)", "unanswerable()"]


def test_a_hidden_entry_that_is_repeated_stays_hidden():
    entries = [Knowledge(id=n, knowledge="Wear Score", definition=text) for n, text in enumerate("aab")]
    assert [entry.id for entry in Documentation(knowledge=tuple(entries)).visible_knowledge(HIDDEN)] == ["2"]


@pytest.mark.parametrize(
    ("broken", "kind"),
    [
        (task("SELECT secret_column FROM bikes"), "solution"),
        (task(category="Management", test_cases=[case("assert 0, 'secret_column'")]), "rejected"),
        (task(category="Management", test_cases=["def secret_column(:"]), "test_case"),
        (task(category="Management", test_cases=[case("secret_column()")]), "test_case"),
    ],
)
async def test_a_broken_task_scores_zero_is_listed_and_tells_the_agent_nothing(tools, broken, kind):
    record = await play(tools, broken, submit("SELECT 1"))
    assert (record.reward, [error.kind for error in record.solution_errors]) == (0, [kind])
    assert "secret_column" not in record.tool_calls[0].output


async def test_a_message_ends_a_tool_episode(tools):
    assert (await play(tools, HIDDEN, Message("Done"), submit(FIRST))).stop_reason == "no_sql_submitted"
    assert (await play(tools, HIDDEN, submit(FIRST), Message("Done"))).stop_reason == "agent_finished"


async def test_calls_at_once_are_played_one_at_a_time(tools):
    async with await tools.open(HIDDEN) as episode:
        await asyncio.gather(*(episode.step(submit(FIRST)) for _ in range(3)))
        record = await episode.finish()
    assert (record.reward, [len(phase.submissions) for phase in record.phases]) == (0.7, [1, 2])


async def test_a_conversation(conversation):
    actions = (
        Message("What is the wear score?"),
        answer("SELECT nope"),
        answer(FIRST),
        answer("SELECT 1"),
        answer(SECOND),
    )
    record = await play(conversation, HIDDEN, *actions)
    assert (record.reward, record.stop_reason, record.questions_asked) == (0.7, "solved", 1)
    assert [turn.role for turn in record.turns] == ["user", "assistant"] * 5 + ["user"]
    assert all(text in record.turns[0].content for text in ("CREATE TABLE rides", "Worn Bike", HIDDEN.amb_user_query))
    assert "no such column: nope" in record.turns[4].content


async def test_questions_past_the_allowance_never_reach_the_user(conversation):
    record = await play(conversation, HIDDEN, *[Message("Wear score?")] * 7, execute("SELECT 1"), answer(FIRST))
    assert (len(record.exchanges), record.questions_asked, record.reward) == (5, 5, 0.7)
    assert "can't take any more" in record.turns[12].content
    assert record.tool_calls[0].is_error


async def test_a_solution_that_reads_the_clock_is_not_remembered(tools):
    clock = task("SELECT CAST(strftime('%s', 'now') AS int) / 2")
    await tools.check(clock)
    await asyncio.sleep(2.1)
    assert (await play(tools, clock, *[submit(clock.solution)] * 2)).reward == 1
