"""The `simple` agent and the model user, against a scripted model."""

import json

import pytest
from support.helpers import EXAMPLE, TASKS, ask, cli, environment, play, read_lines, submit
from support.model_server import Call, ModelServer, Raw, in_order

from bird_interact import Message, load_agent, run_many
from bird_interact.core.replies import fenced

TASK = TASKS["bikeshare_2"]
SUBMISSIONS = [Call("submit", {"sql": phase.solution}) for phase in TASK.phases]


async def with_simple(server, api="chat", **settings):
    async with environment(agent_model=server.settings(api=api), **settings) as env:
        agent = load_agent("simple", settings=env.settings)
        [record] = await run_many(env, [TASK], agent)
        await agent.close()
    return record


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_simple_uses_tools_survives_its_slips_and_counts_tokens(model_server, api):
    model_server.policy = in_order(Raw(429, "{}"), Call("get_schema"), Call("execute", '{"sql": '), *SUBMISSIONS)
    record = await with_simple(model_server, api)
    assert (record.reward, [call.is_error for call in record.tool_calls]) == (1, [False, True, False, False])
    assert record.agent.usage.model_dump() == {"calls": 4, "input_tokens": 40, "output_tokens": 12, "cached_tokens": 8}
    assert len(model_server.requests[-1]["tools"]) == 9
    assert "CREATE TABLE rides" in json.dumps(model_server.requests[-1])


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_simple_converses(model_server, api):
    model_server.policy = in_order("What is the wear score?", *(fenced(phase.solution) for phase in TASK.phases))
    assert (await with_simple(model_server, api, mode="c")).reward == 1
    assert "tools" not in model_server.requests[-1]
    assert "divided by 10" in json.dumps(model_server.requests[-1])


@pytest.mark.parametrize("outage", [Raw(500, "{}"), Raw(401, "{}"), Raw(200, "<html>"), Raw(200, '{"choices": []}')])
async def test_an_outage_of_the_agents_model_is_not_a_zero(model_server, outage):
    model_server.policy = in_order(SUBMISSIONS[0], outage)
    record = await with_simple(model_server)
    assert (record.outcome, record.reward, record.failure.kind) == ("failed", None, "bird_interact:agent_failed")
    assert record.phases[0].passed


async def test_filling_its_context_is_the_agents_own_doing(model_server):
    full = Raw(400, '{"error": {"message": "maximum context length is 8 tokens"}}')
    model_server.policy = in_order(SUBMISSIONS[0], full)
    record = await with_simple(model_server)
    assert (record.reward, record.agent.observations["stopped"]) == (0.7, "context_overflow")
    assert (await with_simple(model_server)).outcome == "failed"  # not even the opening fits


async def test_both_stages_of_the_user_are_recorded(model_server):
    model_server.policy = in_order("labeled(wear score)", "Distance and repairs.", "unlabeled(2)", "All.", "Hm", "No.")
    async with environment(user_model=model_server.settings()) as env:
        record = await play(
            env, TASK, ask("Wear score? $request {sql}"), submit(TASK.solution), ask("Which?"), ask("SQL?")
        )
    assert [(exchange.phase, exchange.stage1, exchange.action, exchange.reply) for exchange in record.exchanges] == [
        (1, "labeled(wear score)", "labeled(Wear Score)", "Distance and repairs."),
        (2, "unlabeled(2)", "unlabeled(2)", "All."),
        (2, "Hm", "unanswerable()", "No."),
    ]
    assert record.user == "model:scripted"
    assert [(body["temperature"], body["max_tokens"]) for body in model_server.requests[:2]] == [(0, 500), (0, 1024)]
    sent = [json.loads(body["messages"][1]["content"]) for body in model_server.requests]
    assert sent[0]["question"] == sent[1]["question"] == "Wear score? $request {sql}"
    assert "divided by 10" in str(sent[1]["relevant"])
    assert (sent[2]["unclear_terms"], sent[3]["relevant"]) == ([], ["FROM bikes AS b"])
    assert "SELECT" not in str(sent[5])


@pytest.mark.parametrize(("mode", "outcome"), [("a", "masked"), ("c", "failed")])
@pytest.mark.parametrize("outage", [Raw(503, "{}"), ""])
async def test_an_outage_of_the_user_is_never_a_reply_or_a_zero(model_server, mode, outcome, outage):
    model_server.policy = in_order(outage)
    async with environment(mode=mode, user_model=model_server.settings()) as env:
        record = await play(env, TASK, ask("Why?") if mode == "a" else Message("Why?"))
    assert (record.outcome, record.reward, record.exchanges) == (outcome, None, [])
    assert (record.failure.kind, record.failure.stage) == ("bird_interact:user_simulator_failed", "ask")


def test_a_run_with_models_keeps_the_key_out_of_everything(tmp_path, model_server):
    model_server.policy = in_order(Call("ask", {"question": "Why?"}))
    with ModelServer(in_order(Raw(401, '{"error": "bad key sk-very-secret"}'))) as user:
        done = cli(
            "run", "--tasks", EXAMPLE, "--task", "bikeshare_1", "--out", tmp_path, "--model", "m",
            "--base-url", model_server.url, "--user-model", "u", "--user-base-url", user.url,
            env={"OPENAI_API_KEY": "sk-very-secret"}, expect=1,
        )  # fmt: skip
    assert model_server.authorizations == ["Bearer sk-very-secret"]
    assert read_lines(tmp_path / "rollouts.jsonl")[0]["outcome"] == "masked"
    assert json.loads((tmp_path / "metrics.json").read_text())["mean_reward"] is None
    assert "very-secret" not in done.stdout + done.stderr + "".join(file.read_text() for file in tmp_path.iterdir())
