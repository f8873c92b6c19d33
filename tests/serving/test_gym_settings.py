"""What Gym's configuration sets, and what a server does when its setup is at fault. These need no Gym."""

import pytest
import yaml
from support.helpers import ROOT, TASKS, cli
from support.serving import run, server

from bird_interact import InputError, example_folder
from bird_interact.serving.gym import settings_from_gym


def settings(**shared):
    config = yaml.safe_load((ROOT / "environment_servers/bird_interact/configs/bird_interact.yaml").read_text())
    config["bird_interact_simple_agent"]["responses_api_agents"]["simple_agent"] |= {"host": "127.0.0.1", "port": 2}
    config["bird_interact_settings"] |= shared
    return settings_from_gym(config, "bird_interact_c", ROOT)


def test_every_setting_passes_through_the_shared_block():
    found = settings(num_workers=4, grader="mine.py:judge", patience=0, provider="docker", resend_conversation=False)
    assert (found.workers, found.patience, found.provider, found.resend_conversation) == (4, 0, "docker", False)
    assert (found.grader, found.mode) == (f"{ROOT}/mine.py:judge", "c")


def test_what_is_set_on_a_model_wins_over_its_options():
    model = settings(user_model={"type": "responses_api_models", "name": "bird_interact_simple_agent", "retries": 9})
    assert (model.user_model.retries, model.user_model.timeout_seconds) == (9, 120)


@pytest.mark.parametrize(
    ("name", "value"),
    [("pateince", 1), ("pateince", None), ("mode", "a"), ("user_model", "gpt"), ("user_model_options", {"bogus": 1})],
)
def test_a_setting_that_would_be_ignored_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        settings(**{name: value})


@pytest.mark.parametrize(
    ("flags", "variables", "cure"),
    [
        (["--provider", "docker"], {"DOCKER_HOST": "unix:///nowhere"}, "cannot reach Docker"),
        (["--engine", "postgres", "--workers", 2], {"BIRD_INTERACT_POSTGRES_BIN": "/nowhere"}, "apt install"),
        pytest.param(["--provider", "docker", "--image", "absent"], {}, "docker build", marks=pytest.mark.docker),
    ],
)
def test_a_fault_of_the_setup_stops_a_server_at_its_start(flags, variables, cure):
    arguments = "serve", "--port", 0, "--agent", "nop", "--databases", example_folder(), *flags
    assert cure in cli(*arguments, env=variables, expect=2).stderr


async def test_a_later_fault_of_the_setup_is_for_retry(tmp_path, monkeypatch):
    monkeypatch.setenv("BIRD_INTERACT_POSTGRES_BIN", "/nowhere")
    for name in ("bikeshare", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "other" / "other.sql").write_text("CREATE TABLE t (a int)")
    (tmp_path / "bikeshare" / "bikeshare_postgres.sql").write_text("CREATE TABLE t (a int)")
    async with server(agent="nop", databases=tmp_path) as url:
        assert (await run(url))["failure"]["terminal"] is False
    (tmp_path / "other" / "other.sql").unlink()  # now nothing could be played
    with pytest.raises(InputError, match="apt install"):
        await server(agent="nop", databases=tmp_path).__aenter__()


async def test_a_scripted_agent_has_a_response_too():
    async with server(agent="oracle", tool_transports=["mcp"]) as url:
        result = (await run(url))["result"]
    assert TASKS["bikeshare_1"].amb_user_query in result["responses_create_params"]["input"][0]["content"]
    assert [item["type"] for item in result["response"]["output"]] == ["function_call", "function_call_output"] * 2
    assert len(result["responses_create_params"]["tools"]) == 9
