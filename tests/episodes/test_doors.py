"""One script through every door gives one record."""

import asyncio

import pytest
from support.helpers import EXAMPLE, SCRIPT, TASKS, cli, comparable, read_lines, write_lines
from support.model_server import Call, in_order
from support.serving import Puppet, official_client, run, served, server

SLIPS = [
    {"tool": "no.such/tool", "arguments": {}},
    {"tool": "execute", "arguments": {"query": "é"}},
    {"tool": "execute", "arguments": {"sql": "SELECT 'Zürich', absent"}},
]


@pytest.fixture
def script(tmp_path):
    return write_lines(
        tmp_path / "script.jsonl", [line | {"actions": SLIPS + line["actions"]} for line in read_lines(SCRIPT)]
    )


def records_of_run(out, *flags):
    cli("run", "--tasks", EXAMPLE, "--out", out, *flags)
    return comparable(read_lines(out / "rollouts.jsonl"))


@pytest.mark.parametrize("mode", ["a", "c"])
async def test_one_script_gives_one_record(tmp_path, script, mode):
    flags = "--agent", f"script:{script}", "--mode", mode
    expected = records_of_run(tmp_path / "in_process", *flags)
    assert [record["phases"][1]["passed"] for record in expected] == [True] * 5
    with served(tmp_path, "--protocol", "agent", agent=f"script:{script}") as (_, agent_url):
        assert records_of_run(tmp_path / "remote", "--agent", f"gym:{agent_url}", "--mode", mode) == expected
        for transport in ("direct_http", "mcp") if mode == "a" else ("direct_http",):
            assert records_of_run(tmp_path / transport, *flags, "--transport", transport) == expected
            settings = {"agent": f"gym:{agent_url}", "tasks": EXAMPLE, "mode": mode, "tool_transports": [transport]}
            with served(tmp_path, "--workers", 2, **settings) as (_, url):
                replies = await asyncio.gather(*(run(url, name, rollout=name) for name in TASKS))
            assert comparable(reply["result"] for reply in replies) == expected


async def test_the_official_mcp_client_gives_the_same_record(tmp_path, script):
    results = []
    async with Puppet() as puppet, server(agent=puppet.name, tool_transports=["mcp"]) as url:
        for line in read_lines(script):
            episode = asyncio.create_task(run(url, line["task_id"]))
            turn = await puppet.next_turn()
            async with official_client(turn.grants["mcp"]["connection"]) as client:
                for action in line["actions"]:
                    await client.call_tool(action["tool"], action["arguments"])
            turn.reply("")
            results.append((await episode)["result"])
    assert comparable(results) == records_of_run(tmp_path / "in_process", "--agent", f"script:{script}")


async def test_simple_as_a_session_agent(tmp_path, model_server):
    task = TASKS["bikeshare_1"]
    agent = {"agent": "simple", "agent_model": model_server.settings(), "api_key": "key"}
    with served(tmp_path, "--protocol", "agent", **agent) as (_, agent_url):
        for transport in ("direct_http", "mcp"):
            model_server.policy = in_order(*(Call("submit", {"sql": phase.solution}) for phase in task.phases))
            settings = {"agent": f"gym:{agent_url}", "agent_api_key": "key", "tool_transports": [transport]}
            with served(tmp_path, tasks=EXAMPLE, **settings) as (_, url):
                result = (await run(url))["result"]
            assert (result["reward"], result["agent"]["usage"]["input_tokens"]) == (1, 20)
            assert len(model_server.requests[-1]["tools"]) == 9
