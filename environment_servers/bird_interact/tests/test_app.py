"""Gym validates example data only for resources servers, so these tests do it for this one."""

import json
import runpy
from pathlib import Path

import aiohttp
import pytest
from nemo_gym.episode_types import BaseEpisodeResponse
from nemo_gym.openai_utils import NeMoGymResponse
from omegaconf import OmegaConf
from pydantic import ValidationError

from bird_interact import example_folder, load_tasks
from bird_interact.serving import BirdInteractEnvironmentServer
from bird_interact.serving.gym import settings_from_gym

HERE = Path(__file__).parents[1]
TaskData = runpy.run_path(str(HERE / "task_data.py"))["TaskData"]


def lines(name):
    return [json.loads(line) for line in (HERE / "data" / name).read_text().splitlines()]


def settings(name, variant="bird_interact.yaml"):
    files = [OmegaConf.load(HERE / "configs" / file) for file in ("bird_interact.yaml", variant)]
    config = OmegaConf.to_container(OmegaConf.merge(*files), resolve=True)
    config["policy_model"] = {"responses_api_models": {"model": {"host": "127.0.0.1", "port": 1}}}
    config["bird_interact_simple_agent"]["responses_api_agents"]["simple_agent"] |= {"host": "127.0.0.1", "port": 2}
    return settings_from_gym(config, name, HERE.parents[1])


def test_the_example_rows_are_the_five_example_tasks():
    assert load_tasks(HERE / "data" / "example.jsonl") == load_tasks(example_folder() / "tasks.jsonl")
    assert len([TaskData.model_validate(row) for row in lines("example.jsonl")]) == 5
    with pytest.raises(ValidationError, match="no solution"):
        TaskData.model_validate(lines("example.jsonl")[0] | {"sol_sql": []})


def test_the_example_metrics_and_rollouts_cover_them():
    assert json.loads((HERE / "data" / "example_metrics.json").read_text())["Number of examples"] == 5
    rollouts = {row["task_id"]: row["outcome"] for row in lines("example_rollouts.jsonl")}
    assert rollouts == {row["instance_id"]: "scored" for row in lines("example.jsonl")}


@pytest.mark.parametrize(
    ("variant", "field", "value"),
    [
        ("bird_interact.yaml", "agent", "gym:http://127.0.0.1:2"),
        ("bird_interact_mcp.yaml", "tool_transports", ("mcp",)),
        ("bird_interact_codex.yaml", "agent", "codex"),
        ("bird_interact_postgres.yaml", "engine", "postgres"),
        ("bird_interact_docker.yaml", "provider", "docker"),
    ],
)
def test_each_configuration(variant, field, value):
    assert getattr(settings("bird_interact_a", variant), field) == value


@pytest.mark.parametrize("mode", ["a", "c"])
async def test_gyms_own_types_accept_our_replies(mode):
    server = BirdInteractEnvironmentServer(
        settings(f"bird_interact_{mode}").model_copy(update={"agent": "oracle", "port": 0})
    )
    async with server.running() as url, aiohttp.ClientSession() as client:
        for row in lines("example.jsonl"):
            task = {"task_id": {"taskset": "example", "task_id": row["instance_id"]}, "task_input": row}
            reply = await client.post(f"{url}/run", json={"episode_id": {"rollout_id": "0-0"}, "task": task})
            result = BaseEpisodeResponse[dict].model_validate(await reply.json()).result
            assert (result["mode"], result["reward"]) == (mode, 1)
            NeMoGymResponse.model_validate(result["response"])
