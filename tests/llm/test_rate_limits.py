"""Waiting out rate limits: the pace in simulated time, and whole runs against a scripted endpoint."""

import asyncio
import gc
import heapq
import json
import random
import time
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.helpers import EXAMPLE, cli, environment, read_lines, task
from support.limiters import Bucket, Window
from support.model_server import Call, Raw, in_order

from bird_interact import load_agent, run_many
from bird_interact.core.errors import RateLimitError
from bird_interact.llm.pace import Pace
from bird_interact.llm.rate_limits import RateLimiter, named_delay, share_paces, waiting_status

SUBMIT = Call("submit", {"sql": task().solution})


@pytest.fixture
def short_back_off():
    """Not here, where the time spent waiting is the subject."""


def refusal(seconds):
    return Raw(429, '{"error": {"message": "Slow down"}}', {"retry-after-ms": str(1000 * seconds)})


def simulated(limiter, requests, names_delay=True, seed=0):
    """The share of the allowed rate that 64 callers reach, and the share of their requests that are refused."""
    chance, pace, start = random.Random(seed), Pace(), 1000.0
    events = sorted((start + chance.random() / 5, caller, None) for caller in range(64))
    accepted = refused = 0
    while accepted < requests:
        now, caller, answer = heapq.heappop(events)
        if answer and not pace.refuse(answer[0], now, answer[1] if names_delay else None):
            heapq.heappush(events, (now + 0.5, caller, None))
        elif wait := pace.take_turn(now):
            heapq.heappush(events, (now + wait + 0.001 + chance.random() / 500, caller, None))
        elif (delay := limiter(now)) is None:
            accepted += 1
            heapq.heappush(events, (now + chance.random() / 10, caller, None))
        else:
            refused += 1
            heapq.heappush(events, (now + 0.02, caller, (now, delay)))
    return limiter.least_seconds(requests) / (now - start), refused / requests


@settings(max_examples=12)
@given(st.integers(5, 40), st.sampled_from([1, 2, 5]), st.booleans(), st.booleans(), st.integers(0, 99))
def test_callers_come_close_to_a_buckets_rate_and_are_seldom_refused(rate, burst, is_rounded, names_delay, seed):
    share, refused = simulated(Bucket(rate, rate * burst, is_rounded), 800, names_delay, seed)
    assert share > 0.85 and refused < (0.15 if names_delay else 0.4)


@pytest.mark.parametrize("size", [15, 200])
def test_a_limit_for_each_minute_is_used_well(size):
    share, refused = simulated(Window(size, 60), 20 * size)
    assert share > 0.8 and refused < 0.3


def test_stray_refusals_hold_nobody_else_up():
    chance = random.Random(1)

    def gateway(now):
        return 1 if chance.random() < 0.05 else None

    gateway.least_seconds = lambda requests: requests * (0.05 + 0.05 * 0.52) / 64  # replies, and each one's own pause
    assert simulated(gateway, 5000, names_delay=False)[0] > 0.8


def test_a_spell_of_refusals_leaves_no_slow_pace_behind():
    pace, now = Pace(), 1000.0
    for _ in range(20):
        while wait := pace.take_turn(now):
            now += wait
        pace.refuse(now, now, None)
    assert pace.paused_until - now == 60
    assert pace.take_turn(now + 60) == 0 and pace.take_turn(now + 60) <= 0.11


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "17"}, "try again in 1s", 17),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", None),
        ({"retry-after": "nan"}, "Please try again in 1m12.5s.", 72.5),
        ({}, "Please try again in 200ms. Visit", 0.2),
        ({}, "Please retry after 6 seconds.", 6),
        ({}, 'Please retry in 41.9s.", "details": [{"retryDelay": "41s"}]', 41.9),
        ({}, json.dumps({"raw": '{"retryDelay": "3s"}'}), 3),
        ({}, '{"retry_after": 2}', 2),
        ({}, "Retry after 2026-03-01T00:00:00Z", None),
        ({}, "It resets in 2 days", 172_800),
        ({}, "Limit 30000 tokens per min", None),
    ],
)
def test_the_delay_that_a_refusal_names(headers, body, seconds):
    assert named_delay(headers, body) == seconds


async def played(model_server, count=1, **more):
    async with environment(engine="sqlite", agent_model=model_server.settings(), **more) as env:
        agent = load_agent("simple", settings=env.settings)
        records = await run_many(env, [task()], agent, repeats=count, concurrency=count)
        await agent.close()
    return records


@pytest.mark.parametrize("limit", ["turn_timeout_seconds", "interaction_timeout_seconds"])
async def test_the_agents_clocks_stop_while_it_or_the_user_waits(model_server, limit):
    question = Call("ask", {"question": "Which?"})
    model_server.policy = in_order(refusal(3.2), question, refusal(3.2), "unanswerable()", "No.", SUBMIT)
    [record] = await played(model_server, user_model=model_server.settings(), **{limit: 3})
    assert (record.reward, record.stop_reason) == (1, "solved")


async def test_a_clock_goes_on_after_the_wait(model_server):
    steps = in_order(refusal(0.1), None)
    model_server.policy = lambda request: steps(request) or time.sleep(20)
    [record] = await played(model_server, interaction_timeout_seconds=1)
    assert record.stop_reason == "interaction_timeout"


@pytest.mark.parametrize("outage", [None, Raw(503, "{}", {"retry-after": "1"})], ids=["silent", "down"])
async def test_an_outage_does_not_run_the_agents_time_out(model_server, outage):
    model_server.policy = lambda request: outage or time.sleep(9)
    model_server.settings = partial(model_server.settings, timeout_seconds=1, retries=3)
    [record] = await played(model_server, interaction_timeout_seconds=2.5)
    assert (record.reward, record.failure.kind) == (None, "bird_interact:agent_failed")


async def test_those_who_queue_behind_an_endpoint_that_takes_nothing_give_up_together(model_server):
    limiter, sent = RateLimiter(model_server.url, "k", budget_seconds=1), []

    async def refused():
        sent.append(error := RateLimitError("No"))
        error.seconds = 0.4
        raise error

    errors = await asyncio.gather(*(limiter.send(refused) for _ in range(40)), return_exceptions=True)
    assert all("rate_limit_seconds" in str(error) for error in errors) and len(sent) <= 4


async def test_a_refusal_of_the_user_pauses_the_agents_too(model_server):
    arrivals = []
    gc.collect()  # the limiters of earlier tests

    def policy(request):
        arrivals.append(time.time())
        if "tools" in request:
            return Call("ask", {"question": "Which?"}) if len(request["messages"]) == 2 else SUBMIT
        return refusal(3) if len(arrivals) == 2 else "unanswerable()"

    model_server.policy = policy
    asking = asyncio.create_task(played(model_server, user_model=model_server.settings()))
    while len(arrivals) < 2 or "waiting" not in waiting_status():
        await asyncio.sleep(0.01)
    records = await played(model_server) + await asking
    assert [record.reward for record in records] == [1, 1]
    assert min(arrivals[2:]) >= arrivals[1] + 3


def test_processes_that_share_a_folder_share_a_pause(tmp_path):
    gc.collect()  # an earlier test's limiter may still be counted
    try:
        share_paces(tmp_path)
        with RateLimiter("http://127.0.0.1:1", "k", 60)._endpoint.pace() as pace:
            pace.refuse(time.time(), time.time(), 30)
        assert waiting_status() == ""  # that limiter is gone, as if it were another process's
        again = RateLimiter("http://127.0.0.1:1/", "k", 60)
        assert "for a rate limit" in waiting_status()
        del again
    finally:
        share_paces(None)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_outlasts_a_rate_limit_and_says_that_it_waits(model_server, tmp_path, workers):
    bucket = Bucket(10, 3, rounded=True)
    model_server.policy = lambda request: refusal(wait + 1) if (wait := bucket(time.time())) else "Done."
    flags = "--model", "m", "--base-url", model_server.url, "--repeats", 2, "--concurrency", 10, "--workers", workers
    done = cli("run", "--tasks", EXAMPLE, "--grader", "official", "--out", tmp_path, *flags)
    assert [record["outcome"] for record in read_lines(tmp_path / "rollouts.jsonl")] == ["scored"] * 10
    assert "a rate limit" in done.stderr
