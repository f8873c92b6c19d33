"""Real faults: killed databases, workers and containers, and a stopped model server."""

import asyncio
import contextlib
import os
import signal

import psutil
import psycopg
import pytest
from support.helpers import (
    ALIEN,
    EXAMPLE,
    IN_DOCKER,
    TASKS,
    answer,
    ask,
    case,
    cli,
    containers_of,
    environment,
    execute,
    holding,
    named,
    of_each,
    our_processes,
    play,
    rewards,
    submit,
    task,
    users_postgres,
    wait_for,
)
from support.model_server import ModelServer, Raw, in_order
from support.serving import Puppet, eventually, run, send, served

from bird_interact.processes.worker_pool import Worker
from bird_interact.sandboxes.docker import daemon

TASK = TASKS["bikeshare_4"]
IN_WORKSHOP = "SELECT count(*) FROM bikes WHERE status = 'workshop'"
SLOW = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000000) SELECT max(i) FROM n"
DOCKER, POSTGRES = pytest.mark.docker, pytest.mark.postgres


def kill_processes():
    victims = our_processes("bird-interact worker")
    for process in named("postgres", our_processes("listen_addresses")):
        victims += [process, *process.children()]
    assert victims
    of_each(victims, psutil.Process.kill)


def kill_containers():
    victims = containers_of(os.getpid())
    assert victims
    with contextlib.closing(daemon.connect()) as api:
        for container in victims:
            api.kill(container)


SETUPS = [
    pytest.param({"engine": "sqlite"}, kill_processes, id="sqlite"),
    pytest.param({"engine": "postgres"}, kill_processes, id="postgres", marks=POSTGRES),
    pytest.param({"engine": "sqlite", **IN_DOCKER}, kill_containers, id="sqlite-docker", marks=DOCKER),
    pytest.param({"engine": "postgres", **IN_DOCKER}, kill_containers, id="postgres-docker", marks=DOCKER),
]


@pytest.mark.parametrize(("setup", "kill"), SETUPS)
async def test_a_killed_sandbox_is_restored_with_phase_one_and_charged_once(setup, kill):
    async with environment(**setup) as env, await env.open(TASK) as episode:
        await episode.step(submit(TASK.solution + "; COMMIT"))
        await episode.step(execute("SELECT 1"))
        under_way = asyncio.create_task(episode.step(execute(f"{SLOW}; {IN_WORKSHOP}")))
        await asyncio.sleep(0.3)
        kill()
        assert (await under_way).text.splitlines()[2] == "7"
        kill()  # and again, between commands
        await episode.step(submit(TASK.follow_up.solution))
        record = await episode.finish()
    assert (record.reward, record.coins_spent, len(record.tool_calls)) == (1, 8, 4)
    assert record.recoveries


@POSTGRES
@pytest.mark.parametrize(("mode", "outcome"), [("a", "masked"), ("c", "failed")])
async def test_a_database_that_stays_down_is_never_a_zero(mode, outcome):
    act = submit if mode == "a" else answer
    async with contextlib.AsyncExitStack() as stack:
        with users_postgres() as dsn:
            env = await stack.enter_async_context(environment(mode=mode, dsn=dsn))
            episode = await env.open(TASK)
            await episode.step(act(TASK.solution))
        assert (await episode.step(act(TASK.follow_up.solution))).done
        record = await episode.finish()
    assert (record.outcome, record.reward, record.failure.kind) == (outcome, None, "bird_interact:sandbox_failed")
    assert (record.phases[0].passed, len(record.recoveries)) == (True, 1)


async def test_a_test_case_whose_process_is_killed_runs_again(tmp_path, monkeypatch):
    # On a busy machine, the retry begins before the end of the other processes has been read.
    monkeypatch.setattr(Worker, "usable", property(lambda worker: not (worker.ended or worker.awaiting_reply)))
    armed, waiting = tmp_path / "armed", tmp_path / "waiting"
    waits_once = case(
        "import os, signal",
        f"if os.path.exists({str(armed)!r}):",
        f"    os.rename({str(armed)!r}, {str(waiting)!r})",
        "    signal.pause()",
    )
    async with environment(trust_test_cases=True) as env:
        sleepy = task(category="Management", test_cases=[waits_once])
        await env.check(sleepy)
        armed.touch()
        under_way = asyncio.create_task(play(env, sleepy, submit("SELECT 1")))
        await asyncio.to_thread(wait_for, waiting.exists)
        kill_processes()
        record = await under_way
    assert (record.reward, len(record.recoveries)) == (1, 1)


async def test_the_user_model_is_retried_and_a_stopped_one_masks():
    with ModelServer(in_order(Raw(503, "{}"), "labeled(unreliable)", "Three repairs.")) as model:
        async with environment(user_model=model.settings()) as env, await env.open(TASK) as episode:
            assert (await episode.step(ask("Unreliable?"))).text.startswith("Three repairs.")
            model.stop()
            await episode.step(ask("Off the street?"))
            record = await episode.finish()
    assert (record.outcome, record.failure.kind) == ("masked", "bird_interact:user_simulator_failed")
    assert (len(record.exchanges), len(record.tool_calls)) == (1, 2)


@DOCKER
async def test_containers_are_confined_and_run_the_test_cases():
    inside = case(
        "import os, socket",
        "assert os.path.exists('/.dockerenv') and os.getuid() == 65534",
        "assert open('/proc/net/route').read().count('\\n') <= 1",
    )
    async with environment(
        trust_test_cases=True, provider="docker", docker=IN_DOCKER["docker"] | {"containers": 2, "cpus": 1.5}
    ) as env:
        for _ in range(4):
            assert (await play(env, task(category="Management", test_cases=[inside]), submit("SELECT 1"))).reward == 1
        assert cli("clean").stdout.count(containers_of(os.getpid())[0][:12]) == 0
        with contextlib.closing(daemon.connect()) as api:
            configs = [api.inspect_container(name)["HostConfig"] for name in containers_of(os.getpid())]
    limits = [(c["NetworkMode"], c["Memory"], c["CpuQuota"], c["PidsLimit"], c["Binds"]) for c in configs]
    assert limits == [("none", 8 * 2**30, 150_000, 512, None)] * 2
    assert containers_of(os.getpid()) == []


@DOCKER
def test_clean_removes_only_our_dead_containers():
    dead = f"{daemon.owner().split('/')[0]}/{os.getpid()}/-99"
    labels = [{daemon.OWNER_LABEL: dead}, {daemon.OWNER_LABEL: "another-machine/1/1"}, {}]
    with contextlib.closing(daemon.connect()) as api:
        made = [api.create_container(IN_DOCKER["docker"]["image"], "true", labels=label)["Id"] for label in labels]
        cli("clean")
        left = [item["Id"] for item in api.containers(all=True) if item["Id"] in made]
        for container in left:
            api.remove_container(container)
    assert sorted(left) == sorted(made[1:])


@DOCKER
def test_a_missing_image_is_explained(tmp_path):
    flags = "--agent", "nop", "--provider", "docker", "--image", "absent", "--out", tmp_path
    assert "docker build" in cli("run", "--tasks", EXAMPLE, *flags, expect=2).stderr


@DOCKER
@POSTGRES
@pytest.mark.shared
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_alien_oracle_scores_the_same_on_both_providers(tmp_path, engine):
    for provider in ("local", "docker"):
        cli(
            "run",
            "--tasks",
            ALIEN,
            "--agent",
            "oracle",
            "--engine",
            engine,
            "--provider",
            provider,
            "--out",
            tmp_path / provider,
        )
    assert rewards(tmp_path / "local") == rewards(tmp_path / "docker")
    assert list(rewards(tmp_path / "docker").values()).count(1) == {"sqlite": 4, "postgres": 12}[engine]


def workers_of(command):
    return holding("bird-interact server", psutil.Process(command.process.pid).children())


def inventory(dsn):
    with psycopg.connect(dsn) as admin:
        return admin.execute(
            "SELECT datname FROM pg_database UNION ALL SELECT rolname FROM pg_roles ORDER BY 1"
        ).fetchall()


@pytest.fixture(
    params=[
        "sqlite",
        pytest.param("postgres", marks=POSTGRES),
        pytest.param("dsn", marks=POSTGRES),
        pytest.param("docker", marks=DOCKER),
    ]
)
def setup(request):
    """Settings for a server, which must leave a user's PostgreSQL as it was."""
    if request.param != "dsn":
        yield {"engine": "postgres", **IN_DOCKER} if request.param == "docker" else {"engine": request.param}
        return
    with users_postgres() as dsn:
        before = inventory(dsn)
        yield {"dsn": dsn}
        assert inventory(dsn) == before


def assert_nothing_left(command, pids, setup):
    assert command.process.wait(90) == 0, command.output
    wait_for(lambda: not command.survivors(), 10)
    assert command.files() == []
    assert "Traceback" not in command.output, command.output
    assert "provider" not in setup or containers_of(*pids) == []


async def test_a_dead_worker_is_replaced_and_its_sandboxes_are_removed(tmp_path, setup):
    async def whole_again():
        return (await send(f"{url}/health", method="GET"))[1]["workers"] == 2

    async with Puppet() as puppet:
        with served(tmp_path, agent=puppet.name, tasks=EXAMPLE, workers=2, **setup) as (command, url):
            episodes = [asyncio.create_task(run(url, TASK.instance_id, rollout=f"r{n}")) for n in range(2)]
            turns = [await puppet.next_turn() for _ in episodes]
            for turn in turns:
                await turn.call("submit", sql=TASK.solution + "; COMMIT")
                await turn.call("execute", sql=IN_WORKSHOP)
            command.descendants()
            workers = workers_of(command)
            workers[0].kill()
            [lost], [going] = await asyncio.wait(episodes, return_when=asyncio.FIRST_COMPLETED)
            assert lost.result()["failure"]["terminal"] is False
            await eventually(whole_again)
            statuses = [(await turn.call("submit", sql=TASK.follow_up.solution))[0] for turn in turns]
            turns[statuses.index(200)].reply()
            assert (sorted(statuses), (await going)["result"]["reward"]) == ([200, 410], 1)
            assert 'worker_restarts_total{worker="front"} 1.0' in (await send(f"{url}/metrics", method="GET"))[1]
            command.descendants()
            pids = [worker.pid for worker in workers + workers_of(command)]
            command.process.terminate()
            assert_nothing_left(command, pids, setup)


async def test_200_episodes_with_a_shutdown_in_the_middle_leave_nothing(tmp_path, setup):
    async def act(turn, finish):
        await turn.call("submit", sql=TASK.solution + "; COMMIT" * (not finish))
        await turn.call("execute", sql=IN_WORKSHOP)
        if finish:
            turn.reply()

    async with Puppet() as puppet:
        settings = {"agent": puppet.name, "tasks": EXAMPLE, "workers": 2, "max_concurrent_episodes": 20}
        with served(tmp_path, **settings, **setup) as (command, url):
            episodes = [asyncio.create_task(run(url, TASK.instance_id, rollout=f"r{n}")) for n in range(200)]
            for number in range(110):
                await act(await puppet.next_turn(), finish=number < 100)
            busy = asyncio.create_task((await puppet.next_turn()).call("submit", sql=SLOW.replace("6000000", "1e12")))
            await asyncio.sleep(0.3)
            command.descendants()
            pids = [worker.pid for worker in workers_of(command)]
            command.process.send_signal(signal.SIGTERM)
            replies = await asyncio.gather(*episodes)
            await asyncio.gather(busy, return_exceptions=True)
            await asyncio.to_thread(assert_nothing_left, command, pids, setup)
    assert [reply["result"]["reward"] for reply in replies if "result" in reply] == [0.7] * 100
    assert [reply["failure"]["terminal"] for reply in replies if "failure" in reply] == [False] * 100
    assert sorted(puppet.closed) == sorted(puppet.seeds)
