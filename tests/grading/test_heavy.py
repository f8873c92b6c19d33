"""No answer holds the event loop, and each gets a verdict."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.helpers import ENGINES, alive, case, environment, execute, play, submit, task, wait_for

from bird_interact.core.errors import SandboxError, TooHeavyError
from bird_interact.processes.compute import Compute

SLOW_TO_PARSE = "SELECT round(1.5) FROM (SELECT 1) t" + "".join(f" JOIN (SELECT 1) t{n}" for n in range(40))


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) SELECT i, i * 0.5 FROM n"


async def longest_stall(work):
    """In this thread's processor time, which a busy machine does not stretch."""
    running, longest = asyncio.ensure_future(work), 0
    gc.freeze()  # or collecting what earlier tests left in this process would count against the episode
    try:
        while not running.done():
            before = time.thread_time()
            await asyncio.sleep(0.001)
            longest = max(longest, time.thread_time() - before)
    finally:
        gc.unfreeze()
    return await running, longest


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module", params=["official", "semantic"])
async def env(request, engine):
    async with environment(engine=engine, grader=request.param) as opened:
        await play(opened, task(), submit("SELECT 1"))
        yield opened


@pytest.mark.parametrize(
    ("solution", "answer", "reward"),
    [
        ("SELECT 1", "SELECT " + "(" * 99_000 + "2" + ")" * 99_000, 0),
        ("SELECT 1", "SELECT " + "round(" * 28_000 + "2" + ")" * 28_000, 0),
        ("SELECT 1, 2", f"SELECT * FROM ({numbers(200_000)}) t", 0),
        (numbers(9_000), f"SELECT * FROM ({numbers(9_000)}) t ORDER BY 1 DESC", 1),
    ],
    ids=["parentheses", "rounds", "many rows", "many right rows"],
)
async def test_heavy_answers_leave_the_loop_free(env, solution, answer, reward):
    record, stall = await longest_stall(play(env, task(solution), execute(answer), submit(answer)))
    assert record.reward == reward
    assert stall < 0.2


async def test_a_test_case_gets_all_of_a_large_result(env):
    check = case("assert len(pred_query_result) == 9000", "assert pred_query_result[-1] == (9000, 4500)")
    managed = task(numbers(9_000), category="Management", test_cases=[check])
    assert (await play(env, managed, submit(numbers(9_000)))).reward == 1
    assert (await play(env, managed, submit(numbers(9_001)))).reward == 0


@pytest.mark.postgres
async def test_large_json_is_shown_and_compared_aside():
    answer = "SELECT json_agg(json_build_array(i * 0.5)) FROM generate_series(1, 100000) i"
    async with environment(engine="postgres", grader="semantic") as env:
        await play(env, task(), submit("SELECT 1"))
        record, stall = await longest_stall(play(env, task(), execute(answer), submit(answer)))
    assert "[[0.5], [1.0]" in record.tool_calls[0].output
    assert record.phases[0].submissions[0].reason == "wrong_rows"
    assert stall < 0.2


async def test_an_answer_that_is_slow_to_parse_is_judged_as_written():
    async with environment(engine="sqlite", grader="semantic") as env:
        record = await play(env, task(), submit(SLOW_TO_PARSE))
    assert (record.reward, record.phases[0].submissions[0].reason) == (0, "wrong_rows")


@pytest.fixture
async def compute():
    pool = Compute(512)
    yield pool
    await pool.close()


async def test_limits_are_no_outage(compute):
    with pytest.raises(TooHeavyError, match="too long"):
        await compute.call(sum, range(10**15), seconds=0.1)
    with pytest.raises(TooHeavyError, match="memory"):
        await compute.call(bytearray, 2**30)
    assert await compute.call(len, "abc") == 3


async def test_a_killed_worker_is_replaced_once(compute):
    first = await compute.call(os.getpid)
    assert await compute.call(os.getpid) == first
    os.kill(first, signal.SIGKILL)
    assert await compute.call(os.getpid) != first
    with pytest.raises(SandboxError):
        await compute.call(signal.raise_signal, signal.SIGKILL)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_busy_worker_ends_with_its_parent(ending, tmp_path):
    program = f"""
import asyncio
from bird_interact.processes.compute import Compute
from bird_interact.sql.rewriting import parse
from bird_interact.engines.sqlite.dialect import SQLITE
asyncio.run(Compute(512).call(parse, {SLOW_TO_PARSE!r}, SQLITE, seconds=60))"""
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"TMPDIR": str(tmp_path)}) as parent:
        try:
            [worker] = wait_for(psutil.Process(parent.pid).children)
            wait_for(lambda: worker.cpu_times().user > 1)
        finally:
            parent.send_signal(ending)
    wait_for(lambda: not alive(worker.pid), seconds=10)
