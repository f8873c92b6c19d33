"""Through SkyRL's own dataset and generator. Only the inference engine is scripted."""

import json
import uuid

import numpy
import pytest
from support.helpers import EXAMPLE
from support.model_server import ModelServer, Raw, in_order
from support.training import (
    BROKEN,
    FAULTY,
    SHAPED,
    SMALL_MODEL,
    assert_no_solution_in,
    first_records,
    records_of_run,
    reply_to,
)  # fmt: skip

from bird_interact import InfrastructureError, InputError
from bird_interact.trainers import TaskSource

pytestmark = pytest.mark.skyrl


class ScriptedEngine:
    def __init__(self, tokenizer):
        self.tokenizer, self.seen = tokenizer, []

    async def generate(self, request, model=None):
        self.seen.append(self.tokenizer.decode(request["prompt_token_ids"][0]))
        reply = reply_to(self.seen[-1])
        ids = [*self.tokenizer.encode(reply, add_special_tokens=False), self.tokenizer.eos_token_id]
        return {"responses": [reply], "response_ids": [ids], "stop_reasons": ["stop"]}

    async def finish_session(self, session):
        pass


async def generate(folder, source, max_turns=60, max_input_length=100_000, **options):
    from skyrl.train.config import GeneratorConfig, SkyRLGymConfig
    from skyrl.train.dataset import PromptDataset
    from skyrl.train.generators.skyrl_gym_generator import SkyRLGymGenerator
    from skyrl.train.generators.utils import prepare_generator_input
    from transformers import AutoTokenizer

    from bird_interact.trainers import skyrl

    name, tokenizer = f"bird-{uuid.uuid4().hex}", AutoTokenizer.from_pretrained(SMALL_MODEL)
    skyrl.dataset(source, name=name).to_parquet(folder / "train.parquet")
    config = GeneratorConfig(max_turns=max_turns, max_input_length=max_input_length, **options)
    for _ in range(2):  # as in a notebook
        skyrl.register(source, config, name=name)
    rows = PromptDataset([str(folder / "train.parquet")], tokenizer, max_prompt_length=512, num_workers=1)
    batch = rows.collate_fn([rows[index] for index in range(len(rows))])
    request, _ = prepare_generator_input(batch, 1, {}, name, "train", 0)
    engine = ScriptedEngine(tokenizer)
    output = await SkyRLGymGenerator(config, SkyRLGymConfig(), engine, tokenizer).generate(request)
    is_last = output.get("is_last_step") or [True] * len(output["rewards"])  # SkyRL's advantages use no other
    rewards = [round(numpy.sum(each), 6) for each, last in zip(output["rewards"], is_last, strict=True) if last]
    return rewards, json.dumps(batch) + "".join(engine.seen)


@pytest.mark.parametrize("mode", ["a", "c"])
async def test_it_gives_the_record_of_the_other_doors_through_passing_outages(tmp_path, mode, caplog):
    with TaskSource(EXAMPLE, FAULTY | {"mode": mode}, records=tmp_path / "records.jsonl", retries=20) as source:
        rewards, seen = await generate(tmp_path, source)
    assert "trying again" in caplog.text
    expected = records_of_run(tmp_path, SHAPED | {"mode": mode})
    assert first_records(tmp_path / "records.jsonl") == expected
    assert rewards == [record["shaped_reward"] for record in expected]
    assert ("Costs 3 coins" in seen, "<tool_response>" in seen) == (mode == "a", mode == "a")
    assert_no_solution_in(seen + caplog.text)


async def test_an_outage_that_lasts_is_raised(tmp_path):
    with TaskSource(EXAMPLE, BROKEN, retries=1) as source, pytest.raises(InfrastructureError, match="has no reward"):
        await generate(tmp_path, source)


@pytest.mark.parametrize("limit", [{"max_turns": 2}, {"max_input_length": 1500}])
async def test_skyrls_limits_end_an_episode_as_it_stands(tmp_path, limit):
    with TaskSource(EXAMPLE, SHAPED, records=tmp_path / "records.jsonl") as source:
        rewards, _ = await generate(tmp_path, source, **limit)
    assert rewards == [record["shaped_reward"] for record in first_records(tmp_path / "records.jsonl")]
    assert min(rewards) == -0.25


@pytest.mark.parametrize("setting", ["chat_template", "step_wise_trajectories"])
async def test_where_skyrl_keeps_only_the_last_reward_that_is_the_whole(tmp_path, setting):
    from skyrl.train.config import ChatTemplateConfig

    value = ChatTemplateConfig(source="name", name_or_path="qwen3_without_thinking") if setting[0] == "c" else True
    with TaskSource(EXAMPLE, SHAPED, records=tmp_path / "records.jsonl") as source:
        rewards, _ = await generate(tmp_path, source, **{setting: value})
    assert rewards == [record["shaped_reward"] for record in first_records(tmp_path / "records.jsonl")]


@pytest.mark.parametrize("name, value", [("max_turns", 1), ("batched", True), ("max_input_length", 512)])
async def test_settings_under_which_no_episode_can_be_played_are_refused(tmp_path, name, value):
    with (
        TaskSource(EXAMPLE, records=tmp_path / "r.jsonl") as source,
        pytest.raises(InputError, match=f"generator.{name}"),
    ):
        await generate(tmp_path, source, **{name: value})
    assert (tmp_path / "r.jsonl").read_text() == ""


async def test_a_wrong_key_for_the_users_model_stops_the_generator(tmp_path):
    with ModelServer(in_order(Raw(401, "{}"))) as user:
        settings = SHAPED | {"user_model": {"name": "u", "base_url": user.url}}
        with TaskSource(EXAMPLE, settings) as source, pytest.raises(InfrastructureError, match="401"):
            await generate(tmp_path, source)


def test_a_limit_that_would_drop_rows_is_refused(tmp_path):
    from skyrl.train.config import SkyRLTrainConfig

    from bird_interact.trainers import skyrl

    config = SkyRLTrainConfig()
    config.generator.max_turns, config.trainer.policy.model.path = 60, SMALL_MODEL
    config.data.train_data, config.data.val_data = [str(tmp_path / "train.parquet")], []
    with TaskSource(EXAMPLE, {"mode": "c"}) as source:
        rows = skyrl.dataset(source)
        rows.to_parquet(tmp_path / "train.parquet")
        skyrl.register(source, config)
        with_openings = rows.remove_columns("prompt").add_column("prompt", [row["prompt"] for row in source.rows(None)])
        with_openings.to_parquet(tmp_path / "train.parquet")
        with pytest.raises(InputError, match=r"set trainer.max_prompt_length=\d{3,4} or more"):
            skyrl.register(source, config)
