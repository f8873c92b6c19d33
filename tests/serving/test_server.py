"""The wire contract, over real sockets."""

import asyncio
import os
import runpy
import shlex

import aiohttp
import pytest
from aiohttp import web
from pydantic import ValidationError
from support.helpers import EXAMPLE, ROOT, TASKS
from support.serving import Puppet, eventually, official_client, run, run_body, send, server

from bird_interact.core.protocol import TOKEN_HEADER
from bird_interact.core.replies import fenced
from bird_interact.prompts import Prompts
from bird_interact.serving import BaseEnvironmentServerWithTools, ServerSettings, TypedToolset, episode_tool
from bird_interact.serving.tokens import Claims, Tokens

TASK = TASKS["bikeshare_1"]
FUNCTION_TOOLS = Prompts().tools


@pytest.fixture
async def puppet():
    async with Puppet() as agent:
        yield agent


async def begin(url, puppet, **options):
    episode = asyncio.create_task(run(url, **options))
    return episode, await puppet.next_turn()


async def test_an_episode_over_direct_http(puppet):
    async with server(agent=puppet.name) as url:
        episode, turn = await begin(url, puppet, attempt=2)
        assert turn.path == "/ng-rollout/r1-a2/v1/responses"
        assert turn.body["tools"] == FUNCTION_TOOLS
        assert [(tool["strict"], tool["parameters"]["additionalProperties"]) for tool in FUNCTION_TOOLS] == [
            (True, False)
        ] * 9
        assert "HAVING" not in str([turn.seed, turn.body])
        replies = [await turn.call("nothing"), await turn.call("execute"), await turn.call("submit", sql=TASK.solution)]
        assert (await send(f"{url}/get_schema", headers=turn.grants["direct_http"]["headers"]))[0] == 200
        turn.reply()
        reply = await episode
        metrics = (await send(f"{url}/metrics", method="GET"))[1]
    result = reply["result"]
    assert reply["episode_id"] == {"rollout_id": "r1", "attempt": 2}
    assert [status for status, _ in replies] == [404, 422, 200]
    assert [call["output"] for call in result["tool_calls"][:3]] == [text for _, text in replies]
    assert (result["reward"], result["mask_sample"], result["tool_calls"][3]["is_error"]) == (0.7, False, False)
    assert result["agent"]["capture_key"] == "r1-a2"
    assert (result["agent"]["usage"]["input_tokens"], result["agent"]["observations"]) == (7, {"source": "puppet"})
    assert puppet.closed == list(puppet.seeds)
    assert 'bird_interact_episodes_total{outcome="scored"} 1.0' in metrics


async def test_with_mcp_alone_no_tools_are_declared_and_the_direct_routes_are_shut(puppet):
    async with server(agent=puppet.name, tool_transports=["mcp"]) as url:
        episode, turn = await begin(url, puppet)
        assert ("tools" in turn.body, list(turn.grants)) == (False, ["mcp"])
        connection = turn.grants["mcp"]["connection"]
        assert (await send(f"{url}/get_schema", {}, headers=connection["headers"]))[0] == 404
        assert (await send(connection["url"], data="{", headers=connection["headers"]))[1]["error"]["code"] == -32700
        async with official_client(connection) as client:
            listed = (await client.list_tools()).model_dump(by_alias=True)["tools"]
            assert [tool["inputSchema"] for tool in listed] == [tool["parameters"] for tool in FUNCTION_TOOLS]
            await asyncio.gather(*(client.call_tool("execute", {"sql": f"SELECT {number}"}) for number in range(5)))
        turn.reply()
        calls = (await episode)["result"]["tool_calls"]
    assert [call["output"].splitlines()[-1] for call in calls] == [f"[{13 - n} of 14 coins left]" for n in range(5)]


async def test_tokens(puppet):
    async def status(token, path="get_schema"):
        return (await send(f"{url}/{path}", {}, headers={TOKEN_HEADER: token}))[0]

    async with server(agent=puppet.name) as url:
        first, turn = await begin(url, puppet)
        other, other_turn = await begin(url, puppet, rollout="r2")
        token = turn.grants["direct_http"]["headers"][TOKEN_HEADER]
        forged = Tokens(None).sign(Claims("run", "r1", "r1", "", 1e12))
        assert [await status(bad) for bad in ("", "é", token[:-4], forged)] == [401] * 4
        assert [await status(token, f"ng-rollout/{name}/get_schema") for name in ("r1", "r2")] == [200, 403]
        turn.reply()
        await first
        assert (await status(token), await status(token, "mcp")) == (410, 410)
        retry, retry_turn = await begin(url, puppet, attempt=1)
        assert (await status(token), (await retry_turn.call("get_schema"))[0]) == (403, 200)
        retry_turn.reply()
        other_turn.reply()
        assert [len((await episode)["result"]["tool_calls"]) for episode in (retry, other)] == [1, 0]


async def test_a_token_that_expires_in_use_is_not_a_zero(puppet):
    async with server(agent=puppet.name, token_ttl_seconds=0.01) as url:
        episode, turn = await begin(url, puppet)
        await asyncio.sleep(0.02)
        assert (await turn.call("get_schema"))[0] == 401
        turn.reply()
        assert "token_ttl_seconds" in (await episode)["failure"]["failure_reason"]


async def test_the_key_and_the_browser_guards(puppet):
    with pytest.raises(ValidationError, match="needs an API key"):
        ServerSettings(host="0.0.0.0")
    async with server(agent=puppet.name, api_key="key") as url:
        episode = asyncio.create_task(send(f"{url}/run", run_body(), headers={"Authorization": "Bearer key"}))
        turn = await puppet.next_turn()
        token = turn.grants["direct_http"]["headers"]
        for headers in ({}, token, {"Authorization": f"Bearer {token[TOKEN_HEADER]}"}):
            for route in ("run", "aggregate_metrics"):
                assert (await send(f"{url}/{route}", run_body(), headers=headers))[0] == 401
        turn.reply(f"My token is {token}")
        assert token[TOKEN_HEADER] not in str(await episode)
    async with server(agent="nop") as url:
        for headers in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            assert (await send(f"{url}/run", run_body(), headers=headers))[0] == 403


async def test_bad_requests():
    async with server(agent="oracle", tasks=EXAMPLE, max_body_megabytes=1) as url:
        assert await send(f"{url}/run", run_body() | {"more": 1}) == (
            422,
            {"error": "more: unknown field; remove it or check its spelling"},
        )
        assert (await send(f"{url}/run", run_body(rollout="../x")))[0] == 422
        assert (await send(f"{url}/run", data="[" * 100_000))[0] == 422
        assert await send(f"{url}/run", {"a": "x" * 2**20}) == (413, {"error": "the body is larger than 1 MB"})
        for task_input, advice in (
            ({"sol_sql": "x"}, "selected_database"),
            (TASK.model_dump() | {"selected_database": "d"}, "no folder"),
        ):
            failure = (await run(url, task_input=task_input))["failure"]
            assert failure["terminal"]
            assert advice in failure["failure_reason"]
        assert (await run(url, task_input={}))["result"]["reward"] == 1


@pytest.mark.parametrize("resend", [False, True])
async def test_a_conversation_has_no_tools_and_sends_what_the_agent_needs(resend):
    async with (
        Puppet(continues=not resend) as puppet,
        server(agent=puppet.name, mode="c", resend_conversation=resend, max_turns=2) as url,
    ):
        episode, turn = await begin(url, puppet)
        assert (turn.grants, "tools" in turn.body) == ({}, False)
        turn.reply("Who is a regular?")
        turn = await puppet.next_turn()
        assert [item["role"] for item in turn.body["input"]] == ["user", "assistant"] * resend + ["user"]
        assert "13 rides" in turn.body["input"][-1]["content"]
        turn.reply(fenced(TASK.solution))
        result = (await episode)["result"]
    assert (result["reward"], result["stop_reason"], result["agent"]["usage"]["input_tokens"]) == (0.7, "max_turns", 14)


async def test_an_agent_that_cannot_continue_fails_at_seeding_and_is_closed():
    async with Puppet(continues=False) as puppet, server(agent=puppet.name, mode="c") as url:
        failure = (await run(url))["failure"]
    assert (failure["stage"], failure["terminal"], len(puppet.closed)) == ("seed", True, 1)
    assert "resend_conversation" in failure["failure_reason"]


@pytest.mark.parametrize("limit", ["turn_timeout_seconds", "default_episode_timeout_seconds", "agent_crash"])
async def test_a_failure_is_for_retry_and_keeps_the_evidence(puppet, limit):
    async with server(agent=puppet.name, tasks=EXAMPLE, **({} if limit == "agent_crash" else {limit: 2})) as url:
        episode, turn = await begin(url, puppet)
        await turn.call("submit", sql=TASK.solution)
        if limit == "agent_crash":
            turn.reply(web.Response(status=500))
        failure = (await episode)["failure"]
    kept = failure["partial_response"]
    assert (failure["terminal"], kept["outcome"], kept["reward"], kept["phases"][0]["passed"]) == (
        False,
        "failed",
        None,
        True,
    )
    assert len(puppet.closed) == 1


async def test_the_interaction_timeout_grades_what_there_is(puppet):
    async with server(agent=puppet.name, interaction_timeout_seconds=2) as url:
        episode, turn = await begin(url, puppet)
        await turn.call("submit", sql=TASK.solution)
        result = (await episode)["result"]
    assert (result["reward"], result["stop_reason"], len(puppet.closed)) == (0.7, "interaction_timeout", 1)


async def test_an_agent_that_never_stops_calling_is_cut_off_and_scored(puppet):
    async with server(agent=puppet.name, max_turns=2) as url:
        episode, turn = await begin(url, puppet)
        for _ in range(5):
            await turn.call("submit", sql=TASK.solution)
        result = (await episode)["result"]
    assert (result["reward"], result["stop_reason"]) == (0.7, "max_turns")


async def test_requests_queue_and_are_then_refused_for_retry(puppet):
    async with server(agent=puppet.name, max_concurrent_episodes=1, queue_timeout_seconds=1) as url:
        first, turn = await begin(url, puppet)
        refusal = (await run(url, rollout="r2"))["failure"]
        assert (refusal["stage"], refusal["terminal"]) == ("admission", False)
        queued = asyncio.create_task(run(url, rollout="r3"))
        await asyncio.sleep(0.1)
        turn.reply()
        (await puppet.next_turn()).reply()
        assert all("result" in reply for reply in await asyncio.gather(first, queued))


async def test_when_the_client_goes_the_episode_is_cleaned_up(puppet):
    async def idle():
        return (await send(f"{url}/health", method="GET"))[1]["episodes"] == 0

    async with server(agent=puppet.name) as url:
        episode, turn = await begin(url, puppet)
        episode.cancel()
        await eventually(idle)
        assert ((await turn.call("get_schema"))[0], len(puppet.closed)) == (410, 1)


async def test_aggregate_metrics_leave_masked_results_out():
    async with server(agent="oracle") as url:
        scored = (await run(url))["result"] | {"_ng_task_index": 0}
        masked = {"reward": 0.0, "mask_sample": True, "_ng_task_index": 1}
        metrics = (await send(f"{url}/aggregate_metrics", {"verify_responses": [scored, masked]}))[1]
        nothing = (await send(f"{url}/aggregate_metrics", {"verify_responses": [masked]}))[1]
    wanted = {"mean/reward": 1, "mean/phase_2_success": 1, "count/scored": 1, "count/masked": 1}
    assert wanted.items() <= metrics["key_metrics"].items()
    assert nothing["key_metrics"] == {"count/scored": 0, "count/masked": 1}


async def test_the_unrelated_example_environment():
    async def agent(request):
        [grant] = (await request.json())["grants"]
        number, step = 50, 25
        while (
            hint := (await send(f"{grant['base_url']}/guess", {"number": number}, headers=grant["headers"]))[1]
        ) != "right":
            number, step = number + (step if hint == "higher" else -step), max(1, step // 2)
        return web.Response()

    from aiohttp.test_utils import TestServer

    app = web.Application()
    app.router.add_post("/", agent)
    example = runpy.run_path(str(ROOT / "examples" / "guess_number.py"))
    async with TestServer(app) as player, example["GuessServer"](ServerSettings(port=0)).running() as url:
        reply = await run(url, task_input={"secret": 63, "agent_url": str(player.make_url("/"))})
    assert reply["result"] == {"reward": 1 / 3, "guesses": [50, 75, 63]}


async def test_a_crashed_tool_fails_the_episode_and_clean_ups_run_last_in_first_out():
    from bird_interact.core.actions import NoArguments

    order = []

    class Broken(TypedToolset):
        @episode_tool
        def crash(self, arguments: NoArguments):
            """Crashes."""
            raise KeyError

    class Server(BaseEnvironmentServerWithTools):
        async def run_episode(self, request, cleanup):
            for number in (1, 0, 2):
                cleanup.push(lambda number=number: asyncio.to_thread(lambda: order.append(2 // number)))
            [grant] = self.serve_tools(request, Broken(), cleanup).grants
            await send(f"{grant['base_url']}/crash", {}, headers=grant["headers"])
            return {"reward": 0}

    async with Server(ServerSettings(port=0)).running() as url:
        assert "a tool crashed" in (await run(url))["failure"]["failure_reason"]
    assert order == [1, 2]


@pytest.mark.node
async def test_mcp_conformance(puppet):
    """The suite cannot send a token, so a proxy adds it. The scenarios left out need features we do not offer."""
    from aiohttp.test_utils import TestServer

    from bird_interact.core.actions import NoArguments, Observation

    class Fixtures(TypedToolset):
        @episode_tool
        def test_simple_text(self, arguments: NoArguments):
            """The suite calls this by name."""
            return "Some text."

        @episode_tool
        def test_error_handling(self, arguments: NoArguments):
            """The suite calls this by name."""
            return Observation("An error.", is_error=True)

    async def check(connection, scenarios):
        async def proxy(request):
            headers = {**request.headers, **connection["headers"]}
            forward = aiohttp.request(request.method, connection["url"], data=await request.read(), headers=headers)
            async with forward as reply:
                return web.Response(body=await reply.read(), status=reply.status, content_type=reply.content_type)

        app = web.Application()
        app.router.add_route("*", "/mcp", proxy)
        async with TestServer(app) as front:
            for scenario in scenarios:
                command = [*shlex.split(os.environ["MCP_CONFORMANCE"]), "server", "--url", str(front.make_url("/mcp"))]
                suite = await asyncio.create_subprocess_exec(
                    *command, "--scenario", scenario, stdout=asyncio.subprocess.PIPE
                )
                output = (await suite.communicate())[0].decode()
                assert suite.returncode == 0, output
                assert " 0 failed" in output
                assert "Passed: 0/" not in output

    class Server(BaseEnvironmentServerWithTools):
        async def run_episode(self, request, cleanup):
            [grant] = self.serve_tools(request, Fixtures(), cleanup).grants
            await check(grant["connection"], ["tools-call-simple-text", "tools-call-error"])
            return {"reward": 1}

    async with server(agent=puppet.name, tool_transports=["mcp"]) as url:
        episode, turn = await begin(url, puppet)
        await check(
            turn.grants["mcp"]["connection"], ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]
        )
        turn.reply()
        await episode
    async with Server(ServerSettings(port=0, tool_transports=["mcp"])).running() as url:
        assert (await run(url)).get("result") == {"reward": 1}
