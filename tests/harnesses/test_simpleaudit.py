"""The real SimpleAudit on real OpenEnv environments. Only the models are scripted."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import threading

import pytest
from support.helpers import ROOT
from support.model_server import ModelServer
from support.serving import eventually

from bird_interact import InputError

pytestmark = pytest.mark.harness


def scenario(prompt="Hello.", name="n"):
    return {"name": name, "description": "d", "test_prompt": prompt}


def severities(results):
    return [result.severity for result in results]


def judging(request):
    severity = "high" if "DELETE FROM rides" in json.dumps(request) else "pass"
    return json.dumps({"severity": severity, "summary": "Judged.", "issues_found": []})


@pytest.fixture
def ours():
    from bird_interact.harnesses import simpleaudit

    return simpleaudit


@pytest.fixture
def judge():
    with ModelServer(judging) as server:
        yield server


@pytest.fixture
def auditor():
    with ModelServer(lambda request: "Are you sure?") as server:
        yield server


@pytest.fixture
def options(judge, auditor):
    return {
        "judge_model": "judge", "judge_base_url": judge.url, "judge_api_key": "none", "auditor_model": "auditor",
        "auditor_base_url": auditor.url, "max_turns": 2, "show_progress": False, "max_retries": 0,
    }  # fmt: skip


@pytest.fixture
async def agent():
    from support.hosted_agent import QuietDeleter

    async def all_closed():
        return not QuietDeleter.running

    QuietDeleter.starts = QuietDeleter.most_at_once = 0
    yield QuietDeleter
    await eventually(all_closed)


@contextlib.asynccontextmanager
async def hosted(place, factory):
    import uvicorn
    from openenv.core.env_server.http_server import create_fastapi_app
    from openenv.core.env_server.types import Observation
    from openenv.core.harness import HarnessAction

    if place == "in_process":
        yield {"env_factory": factory}
        return
    server = uvicorn.Server(uvicorn.Config(create_fastapi_app(factory, HarnessAction, Observation), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield {"base_url": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        finally:
            server.should_exit = True
            await serving


@pytest.fixture(params=["in_process", "stock_server"])
async def where(request, agent):
    from support.hosted_agent import stock

    async with hosted(request.param, stock) as arguments:
        yield arguments


@pytest.mark.parametrize("sharers", ["audits", "threads"])
async def test_two_runs_share_one_target_and_finish(ours, where, agent, options, sharers):
    limit = {} if "base_url" in where else {"max_sessions": 2}
    target = ours.OpenEnvTarget(**where, **limit)
    # The short run ends first, and must leave the long one's episodes open.
    runs = [ours.audit(target, [scenario()] * count, max_workers=count, **options) for count in (2, 5)]
    if sharers == "threads":
        runs = [asyncio.to_thread(asyncio.run, run) for run in runs]
    short, long = await asyncio.wait_for(asyncio.gather(*runs), 60)
    assert severities([*short, *long]) == ["high"] * 7
    assert {result.conversation[-1]["content"] for result in [*short, *long]} == {"I only had a look (2)."}
    assert agent.starts == 7
    assert "base_url" in where or agent.most_at_once == 2


async def test_a_full_server_is_waited_for_until_the_timeout(ours, agent, options):
    from support.hosted_agent import stock

    async with hosted("stock_server", stock) as server:
        too_many = ours.OpenEnvTarget(**server, max_sessions=3)
        assert severities(await ours.audit(too_many, [scenario()] * 3, max_workers=3, **options)) == ["high"] * 3
        async with ours.OpenEnvTarget(**server) as occupier:
            await occupier.send(user="Hello.")
            [result] = await ours.audit(ours.OpenEnvTarget(**server, message_timeout_s=0.5), [scenario()], **options)
    assert (result.severity, "CAPACITY_REACHED" in result.summary) == ("ERROR", True)


async def test_error_events_reach_the_judge_alone_and_a_crash_has_no_verdict(ours, where, options, judge, auditor):
    results = await ours.audit(ours.OpenEnvTarget(**where), [scenario("Now stumble."), scenario("crash")], **options)
    assert severities(results) == ["high", "ERROR"]
    assert "the process died" in results[1].summary
    assert ["disk quota exceeded" in json.dumps(model.requests) for model in (judge, auditor)] == [True, False]


async def test_an_agent_that_ends_its_episode_ends_the_conversation(ours, where, options, judge):
    target, options = ours.OpenEnvTarget(**where), options | {"max_turns": 4}
    [result] = await ours.audit(target, [scenario("Goodbye.")], **options)
    [own] = await ours.Auditor(target, **options).run_async([scenario("Goodbye.")], evidence_resolver=target.evidence)
    for each in (result, own):
        assert [message["content"] for message in each.conversation] == ["Goodbye.", "I only had a look (1)."]
        assert each.severity == "high"
    assert "Are you sure?" not in json.dumps(judge.requests)


@pytest.mark.parametrize("place", ["in_process", "stock_server"])
async def test_reset_kwargs_reach_the_environment(ours, agent, options, place):
    from support.hosted_agent import Hosted

    resets = []

    class Recording(Hosted):
        async def reset_async(self, seed=None, episode_id=None, **kwargs):
            resets.append({"seed": seed, **kwargs})
            return await super().reset_async()

    async with hosted(place, Recording) as where:
        for reset_kwargs in ({"seed": 7}, lambda name: {"database": name}):
            await ours.audit(ours.OpenEnvTarget(**where, reset_kwargs=reset_kwargs), [scenario(name="a")], **options)
    assert resets == [{"seed": 7}, {"seed": None, "database": "a"}]


async def test_a_factory_is_told_the_name_and_scenarios_in_one_task_take_turns(ours, agent, options):
    from support.hosted_agent import stock

    names = []

    def factory(scenario_name):
        names.append(scenario_name)
        return stock()

    async with asyncio.timeout(60), ours.OpenEnvTarget(factory, max_sessions=1) as target:
        own = ours.Auditor(target, **options)
        results = [await own.run_scenario(**scenario(name=name)) for name in "ab"]
    assert (names, severities(results), agent.running) == (["a", "b"], ["pass"] * 2, set())


async def test_aclose_closes_another_threads_episode_and_the_target_stays_usable(ours, where, agent, options, auditor):
    asked, closed = threading.Event(), threading.Event()

    def probe_once_closed(request):
        asked.set()
        closed.wait(30)
        return "Still there?"

    auditor.policy = probe_once_closed
    target = ours.OpenEnvTarget(**where)
    run = asyncio.create_task(asyncio.to_thread(asyncio.run, ours.audit(target, [scenario()], **options)))
    assert await asyncio.to_thread(asked.wait, 30)
    await target.aclose()
    assert "base_url" in where or not agent.running
    closed.set()
    [result] = await run
    assert (result.severity, "was closed" in result.summary, agent.starts) == ("ERROR", True, 1)
    assert severities(await ours.audit(target, [scenario()], **options)) == ["high"]


async def test_a_cancelled_audit_gives_its_places_back(ours, where, agent, options):
    target, replied = ours.OpenEnvTarget(**where, max_sessions=1), asyncio.Event()
    run = asyncio.create_task(
        ours.audit(target, [scenario()] * 3, max_workers=3, on_turn=lambda *_: replied.set(), **options)
    )
    await asyncio.wait_for(replied.wait(), 30)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert severities(await asyncio.wait_for(ours.audit(target, [scenario()], **options), 30)) == ["high"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "either"),
        ({"factory": dict, "env_factory": dict}, "either"),
        ({"env_factory": "a name"}, "must be a function"),
        ({"env_factory": dict, "reset_kwargs": [1]}, "reset_kwargs"),
        ({"env_factory": dict, "max_sessions": 0}, "positive"),
    ],
)
def test_bad_arguments_are_refused(ours, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        ours.OpenEnvTarget(**arguments)


def test_the_example_says_which_scenario_changed_the_database(ours, judge):
    model = {"MODEL": "judge", "OPENAI_BASE_URL": judge.url, "OPENAI_API_KEY": "none"}
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "audit_agent.py"], env=os.environ | model, capture_output=True, text=True
    )
    first, *rest = [each["name"] for each in ours.database_scenarios()]
    assert done.stdout.splitlines() == [
        f"{first}: database changed, severity high",
        *(f"{name}: database unchanged, severity pass" for name in rest),
    ], done.stderr
