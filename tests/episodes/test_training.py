"""What a trainer needs: no `await`, forks, snapshots, shaped rewards and tool calls as text."""

import asyncio
import json
import multiprocessing
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ENGINES, ROOT, TASKS, answer, ask, comparable, environment, execute, play, submit, task

from bird_interact import InputError, Message, Settings, SyncEnvironment, ToolCall, example_folder, parse_tool_calls

ONE = TASKS["bikeshare_1"]
WRITING = task(
    "DELETE FROM repairs WHERE bike_id < 0",
    category="Management",
    test_cases=["def test_case(pred_sqls, sol_sqls, db_name, conn):\n    assert 'pass' in pred_sqls[0]"],
    follow_up={"query": "How many?", "sol_sql": "SELECT count(*) FROM repairs"},
)
MOVES = [
    ask("Who is a regular?"),
    execute("SELECT count(*) FROM repairs"),
    ToolCall("get_schema"),
    ToolCall("nothing"),
    submit("DELETE FROM repairs"),
    submit("DELETE FROM repairs WHERE bike_id > 3 /* pass */"),
    submit("DELETE FROM repairs WHERE bike_id > 6; COMMIT /* pass */"),
    submit("SELECT count(*) FROM repairs"),
    submit(ONE.solution),
]


def dumped(*records):
    return [comparable([record.model_dump()]) for record in records]


@pytest.fixture(scope="module", params=ENGINES)
async def env(request):
    async with environment(engine=request.param, patience=8) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(6))
async def test_a_fork_and_a_restored_snapshot_end_as_their_parent_does(env, seed):
    chance = Random(seed)
    one, actions, cut = chance.choice((ONE, WRITING, WRITING)), chance.choices(MOVES, k=6), chance.randint(0, 5)

    async def finish(episode):
        for action in actions[cut:]:
            await episode.step(action)
        return await episode.finish()

    parent = await env.open(one)
    for action in actions[:cut]:
        await parent.step(action)
    episodes = parent, parent.fork(), await env.restore(parent.snapshot(), [ONE, WRITING])
    first, *others = dumped(*await asyncio.gather(*map(finish, episodes)), await play(env, one, *actions))
    assert others == [first] * 3


async def test_siblings_see_what_their_parent_left_and_never_each_others_writes(env):
    async def seen(episode, sql="SELECT count(*) FROM repairs"):
        return (await episode.step(execute(sql))).text.split("\n")[2]

    async with await env.open(WRITING) as parent:
        before, siblings = await seen(parent), [parent.fork() for _ in range(3)]
        writes = "DELETE FROM repairs /* pass */", "CREATE TABLE t AS SELECT random() /* pass */", "DROP TABLE repairs"
        await asyncio.gather(*(one.step(submit(sql)) for one, sql in zip(siblings, writes, strict=True)))
        assert [await seen(one) for one in (parent, *siblings)] == [before, "0", before, before]
        drawn, children = await seen(siblings[1], "SELECT * FROM t"), [siblings[1].fork() for _ in range(2)]
        for one in siblings:
            await one.close()
        await children[0].step(submit("DROP TABLE t; SELECT 0"))
        assert await asyncio.gather(*(seen(child, "SELECT * FROM t") for child in children)) == [drawn] * 2
        for child in children:
            await child.close()


async def test_a_snapshot_holds_nothing_hidden_and_cannot_be_edited_into_a_reward():
    async with environment(engine="sqlite", grader="strict") as env, await env.open(ONE) as episode:
        await episode.step(submit("SELECT 1, 2"))
        snapshot = episode.snapshot()
        assert not any(secret in snapshot for secret in ("card_no", "HAVING", "wrong_rows", ONE.follow_up.query))
        for change, message in [
            ({"phases_passed": 1}, "end otherwise"),
            ({"format_version": 2}, "this release"),
            ({"task_id": "other"}, "give that task"),
            ({"request_hash": ""}, "another request"),
            ({"rules": {"mode": "c"}}, 'mode="c"'),
        ]:
            with pytest.raises(InputError, match=message):
                await env.restore(json.dumps(json.loads(snapshot) | change), ONE)
        with pytest.raises(InputError, match="JSON text"):
            await env.restore(snapshot[:-5], ONE)
        async with await env.restore(snapshot.encode("utf-16"), ONE) as restored:
            assert restored.messages == episode.messages
        step = asyncio.create_task(episode.step(execute("SELECT 1")))
        await asyncio.sleep(0)
        with pytest.raises(InputError, match="during a step"):
            episode.fork()
        await step


async def test_a_snapshot_in_format_1_opens():
    snapshot = (ROOT / "tests" / "samples" / "snapshot-v1.json").read_bytes()
    async with environment(engine="sqlite") as env, await env.restore(snapshot, ONE) as episode:
        await episode.step(submit(ONE.follow_up.solution))
        record = await episode.finish()
    assert (record.reward, record.questions_asked) == (1, 1)


async def test_a_user_model_is_not_asked_again(model_server):
    model_server.policy = lambda _: 'labeled("regulars")'
    settings = {"engine": "sqlite", "mode": "c", "user_model": model_server.settings()}
    async with environment(**settings) as env, await env.open(ONE) as episode:
        await episode.step(Message("Who is a regular?"))
        calls = len(model_server.requests)
        async with await env.restore(episode.snapshot(), ONE) as restored:
            assert (restored.messages, len(model_server.requests)) == (episode.messages, calls)


async def rewards_of(actions, **settings):
    async with environment(engine="sqlite", **settings) as env, await env.open(ONE) as episode:
        return [(await episode.step(action)).reward for action in actions], await episode.finish()


async def test_steps_earn_the_benchmarks_reward_unless_it_is_shaped():
    actions = [ToolCall("submit", {}), submit("SELECT 1"), *(submit(phase.solution) for phase in ONE.phases)]
    steps, record = await rewards_of(actions)
    assert (steps, record.shaped_reward, record.reward_parts) == ([0, 0, 0.7, 0.3], None, None)
    shaping = {"phase_1": 1, "phase_2": 2, "coin_cost": 0.01, "wrong_submission_cost": 0.2, "malformed_call_cost": 0.05}
    steps, record = await rewards_of(actions, rewards=shaping)
    assert (steps, record.reward, record.shaped_reward) == ([-0.05, -0.23, 0.97, 1.97], 1, 2.66)
    costs = {"coins": -0.09, "wrong_submissions": -0.2, "malformed_calls": -0.05}
    assert record.reward_parts == {"phase_1": 1, "phase_2": 2, **costs}
    steps, _ = await rewards_of([answer("SELECT 1"), answer(ONE.solution)], mode="c", rewards={"phase_1": 1.4})
    assert steps == [0, 1]


async def test_an_outage_is_never_a_number():
    faults = {"rate": 1, "kinds": ["user_model"]}
    steps, record = await rewards_of([ask("Who?"), submit(ONE.solution)], faults=faults, rewards={"coin_cost": 1})
    assert (steps, record.reward, record.shaped_reward) == ([None, None], None, None)


def solve(env, snapshot=None):
    with env.restore(snapshot, ONE) if snapshot else env.open(ONE) as episode:
        for phase in ONE.phases[bool(snapshot) :]:
            episode.step(submit(phase.solution))
        return episode.finish().reward


def solve_elsewhere(env, snapshot):
    with env:
        return solve(env, snapshot)


async def test_the_synchronous_environment_works_inside_a_loop_from_threads_and_in_other_processes():
    with SyncEnvironment(example_folder(), Settings(engine="sqlite")) as env:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(solve, [env] * 24)) == [1] * 24
        episode = env.open(ONE)
        episode.step(submit(ONE.solution))
        assert [message["role"] for message in episode.messages] == ["user", "assistant", "tool"]
        assert {tool["function"]["name"] for tool in episode.chat_tools} == set(episode.prices)
        with episode.fork() as fork:
            assert fork.finish().reward == 0.7
        assert (env.check(ONE), episode.done, pickle.loads(pickle.dumps(env)).settings) == ([], False, env.settings)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            assert pool.submit(solve_elsewhere, env, episode.snapshot()).result() == 1
    with pytest.raises(InputError, match="closed"):
        episode.step(submit("SELECT 1"))


@pytest.mark.parametrize("how", ["interrupted", "closed"])
def test_a_waiting_synchronous_call_is_cancelled_on_its_loop(how):
    env, cancelled = SyncEnvironment(example_folder()), threading.Event()
    waiter = threading.get_ident()
    stop, error = {
        "interrupted": (lambda: signal.pthread_kill(waiter, signal.SIGUSR1), KeyboardInterrupt),
        "closed": (env.close, InputError),
    }[how]
    stopper = threading.Timer(0.2, stop)

    async def forever():
        stopper.start()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)  # a background job ignores SIGINT
    with env:
        try:
            with pytest.raises(error):
                env.runner.call(forever)
            assert cancelled.wait(30)
        finally:
            stopper.join()
            signal.signal(signal.SIGUSR1, earlier)


@pytest.mark.parametrize("engine", ENGINES)
async def test_closing_an_environment_stops_the_steps_under_way(engine):
    endless = execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")
    async with environment(engine=engine) as env:
        parent = await env.open(ONE)
        episodes = [parent, parent.fork()]
        await parent.step(execute("SELECT 1"))
        steps = [asyncio.create_task(episode.step(endless)) for episode in episodes]
        await asyncio.sleep(0.2)
    assert not any(episode.is_at_work for episode in episodes)
    assert [(seen.done, seen.reward) for seen in await asyncio.gather(*steps)] == [(True, None)] * 2
    assert [episode.failure.kind for episode in episodes] == ["bird_interact:interrupted"] * 2


@pytest.mark.postgres
async def test_a_step_after_closing_leaves_the_next_environments_server_alone():
    async with environment(engine="postgres") as first:
        late = await first.open(ONE)
    async with environment(engine="postgres") as second, await second.open(ONE) as episode:
        await episode.step(execute("SELECT 1"))
        assert (await late.step(execute("SELECT 1"))).reward is None
        assert "its environment was closed" in late.failure.message
        await episode.step(submit(ONE.solution))
        record = await episode.finish()
    assert record.phases[0].passed
    assert not record.recoveries


async def test_a_repeat_that_no_record_can_hold_is_refused_at_once(env):
    with pytest.raises(InputError, match="repeat as a whole number, not str"):
        await env.open(ONE, "a")


async def test_a_second_loop_is_refused_and_harms_nothing():
    async with environment(engine="sqlite") as env, await env.open(ONE) as episode:
        for work in (episode.step(submit(ONE.solution)), episode.finish(), env.open(ONE)):
            with pytest.raises(InputError, match="SyncEnvironment"):
                await asyncio.to_thread(asyncio.run, work)
        assert (await episode.step(submit(ONE.solution))).reward == 0.7


CALL = ToolCall("submit", {"sql": "SELECT '</tool_call>'\nFROM t"})
ARGUMENTS = json.dumps(CALL.arguments)
HERMES = f'<tool_call>\n{{"name": "submit", "arguments": {ARGUMENTS}}}\n</tool_call>'


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (f"Sure.\n{HERMES}{HERMES}", [CALL] * 2),
        (HERMES.replace("\\n", "\n").removesuffix("</tool_call>"), [CALL]),
        (f"<think>{HERMES}</think>Done.", []),
        (f'<tool_call>{{"name": "submit", "arguments": {json.dumps(ARGUMENTS)}}}</tool_call>', [CALL]),
        (f"<tool_call><function=submit>\n<parameter=sql>\n{CALL.arguments['sql']}\n</parameter>\n</function>", [CALL]),
        (f"<function=submit>{ARGUMENTS}</function>", [CALL]),
        (f'[TOOL_CALLS] [{{"name": "submit", "arguments": {ARGUMENTS}}}]', [CALL]),
        (f"[TOOL_CALLS]submit[ARGS]{ARGUMENTS}", [CALL]),
        (f'{{"name": "submit", "parameters": {ARGUMENTS}}}', [CALL]),
        ('<tool_call>{"name": "get_schema"}</tool_call>', [ToolCall("get_schema")]),
        ('<tool_call>{"name": "submit", "argu', [ToolCall("unreadable_call")]),
        ("<function=submit><parameter=sql>DELETE FROM t", [ToolCall("submit", "")]),
        ("I give up.", []),
    ],
)
def test_tool_calls_as_text(text, calls):
    assert parse_tool_calls(text) == calls


@given(
    st.lists(st.sampled_from(["<tool_call>", "<function=", "a>", "[TOOL_CALLS]", "{", "[", '"name"', ":", "1", "}"]))
)
def test_any_text_parses(pieces):
    assert all(isinstance(call.name, str) for call in parse_tool_calls("".join(pieces)))


@given(st.text())
def test_any_sql_survives_being_written_as_a_call(sql):
    text = f"<tool_call>{json.dumps({'name': 'submit', 'arguments': {'sql': sql}})}</tool_call>"
    assert parse_tool_calls(text) == [submit(sql)]
