"""Through verl's own configuration, dataset and agent loop worker. Only the inference server is scripted."""

import json
import os
import re

import pytest
from support.call_samples import gpt_oss
from support.helpers import EXAMPLE, ROOT, read_lines
from support.model_server import ModelServer, Raw, in_order
from support.training import (
    BROKEN,
    CHAT_TEMPLATE,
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

pytestmark = pytest.mark.verl
DECLARING = "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}" + CHAT_TEMPLATE


class ScriptedServer:
    tokenizer = None

    async def generate(self, request_id, prompt_ids, sampling_params):
        from verl.workers.rollout.replica import TokenOutput

        reply = reply_to(self.tokenizer.decode(prompt_ids)) + self.tokenizer.eos_token
        ids = self.tokenizer.encode(reply, add_special_tokens=False)
        return TokenOutput(token_ids=ids, log_probs=[-1.0] * len(ids))


def configured(
    folder, settings, retries=20, prompt_length=3000, response_length=6000, template=DECLARING, more=(), **own
):
    """verl's configuration, and the options of the source."""
    from hydra import compose, initialize_config_module

    from bird_interact.trainers import verl

    with TaskSource(EXAMPLE, settings) as source:
        verl.dataset(source, follows_curriculum="curriculum" in own).to_parquet(folder / "train.parquet")
    options = {
        "tasks": str(EXAMPLE),
        "settings": settings,
        "records": str(folder / "records.jsonl"),
        "retries": retries,
    } | own
    loops = [{"name": "bird_interact", "_target_": "bird_interact.trainers.verl.AgentLoop", "source": options}]
    (folder / "loops.yaml").write_text(json.dumps(loops))
    overrides = [
        f"actor_rollout_ref.model.path={SMALL_MODEL}", "actor_rollout_ref.rollout.name=vllm",
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path={folder / 'loops.yaml'}",
        f"data.max_prompt_length={prompt_length}", f"data.max_response_length={response_length}",
        f"+data.cache_dir={folder}", *more,
    ]  # fmt: skip
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("ppo_trainer", overrides)
    config.actor_rollout_ref.model.custom_chat_template = template
    return config, options


async def generate(folder, settings, **options):
    """Through the worker of the trainer before v1, which raises what a rollout raises."""
    from verl import DataProto
    from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
    from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

    from bird_interact.trainers.source import shared_source

    (config, options), server = configured(folder, settings, **options), ScriptedServer()
    worker = AgentLoopWorker(config, server)
    server.tokenizer = worker.tokenizer
    rows = RLHFDataset([str(folder / "train.parquet")], worker.tokenizer, config.data)
    batch = DataProto.from_single_dict(collate_fn([rows[index] for index in range(len(rows))]))
    try:
        return await worker.generate_sequences(batch), worker.tokenizer
    finally:
        shared_source(options).close()


def rewards_of(output):
    return [round(reward, 6) for reward in output.batch["rm_scores"].sum(-1).tolist()]


@pytest.mark.parametrize("mode", ["a", "c"])
async def test_it_gives_the_record_of_the_other_doors_through_passing_outages(tmp_path, mode, caplog):
    output, tokenizer = await generate(tmp_path, FAULTY | {"mode": mode})
    assert "trying again" in caplog.text
    expected = records_of_run(tmp_path, SHAPED | {"mode": mode})
    assert first_records(tmp_path / "records.jsonl") == expected
    assert rewards_of(output) == [record["shaped_reward"] for record in expected]
    responses, trained = output.batch["responses"][0], output.batch["response_mask"][0].bool()
    assert "That is what I wanted" in tokenizer.decode(responses)
    assert "That is what I wanted" not in tokenizer.decode(responses[trained])
    assert output.batch["rollout_log_probs"][0].bool().tolist() == trained.tolist()
    assert_no_solution_in("".join(tokenizer.batch_decode(output.batch["input_ids"])) + repr(output.non_tensor_batch))


async def test_verls_builder_for_gpt_oss_is_told_which_tool_answers(tmp_path, monkeypatch):
    from verl.experimental.agent_loop import agent_loop
    from verl.utils.tokenizer.continuous_token import GptOssContinuousTokenBuilder

    def builder(tokenizer, **_):
        return GptOssContinuousTokenBuilder(tokenizer)

    def two_calls(prompt):
        calls = gpt_oss("get_schema", {}) + "<|start|>assistant" + gpt_oss("execute", {"sql": "SELECT 4711"})
        return "Done." if "4711" in prompt else calls

    monkeypatch.setattr(agent_loop, "create_continuous_token_builder", builder)
    monkeypatch.setitem(globals(), "reply_to", two_calls)
    output, tokenizer = await generate(tmp_path, SHAPED)
    speakers = re.findall(r"functions\.(\w+) to=assistant", tokenizer.decode(output.batch["responses"][0]))
    assert speakers == ["get_schema", "execute"]


async def test_an_outage_that_lasts_is_raised(tmp_path):
    with pytest.raises(InfrastructureError, match="has no reward"):
        await generate(tmp_path, BROKEN, retries=1)


async def test_what_is_cut_from_a_response_earns_nothing(tmp_path):
    output, _ = await generate(tmp_path, SHAPED, response_length=10)
    assert rewards_of(output) == [0] * 5  # and not -0.25, the cost of the first call


async def test_a_prompt_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="raise data.max_prompt_length"):
        await generate(tmp_path, SHAPED, prompt_length=50)


async def test_a_template_that_hides_the_tools_is_refused(tmp_path):
    with pytest.raises(InputError, match="ignores tools"):
        await generate(tmp_path, SHAPED, template=CHAT_TEMPLATE)


async def test_verls_parser_reads_the_calls_and_gives_the_stop_tokens(tmp_path, monkeypatch):
    from verl.experimental.agent_loop.tool_parser import FunctionCall, ToolParser

    @ToolParser.register("shouting")
    class Shouting(ToolParser):
        stop_token_ids = [4711]

        async def extract_tool_calls(self, responses_ids, tools=None):
            assert "submit" in [tool.function.name for tool in tools]
            is_call = "SCHEMA!" in self.tokenizer.decode(responses_ids)
            return "", [FunctionCall(name="get_schema", arguments="{}")] * is_call

    async def stopping(self, request_id, prompt_ids, sampling_params, generate=ScriptedServer.generate):
        assert sampling_params["stop_token_ids"] == [4711]
        return await generate(self, request_id, prompt_ids, sampling_params)

    monkeypatch.setattr(ScriptedServer, "generate", stopping)
    monkeypatch.setitem(globals(), "reply_to", lambda text: "Done." if "CREATE TABLE" in text else "SCHEMA!")
    await generate(tmp_path, SHAPED, more=["actor_rollout_ref.rollout.multi_turn.format=shouting"])
    calls = [[call["name"] for call in record["tool_calls"]] for record in read_lines(tmp_path / "records.jsonl")]
    assert calls == [["get_schema"]] * 5


class RemoteServer(ScriptedServer):
    """It is pickled into verl's worker."""

    async def generate(self, request_id, prompt_ids, sampling_params):
        from transformers import AutoTokenizer

        self.tokenizer = self.tokenizer or AutoTokenizer.from_pretrained(SMALL_MODEL)
        return await super().generate(request_id, prompt_ids, sampling_params)


@pytest.fixture(scope="module")
def cluster():
    import ray

    paths = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "tests" / "trainers")])
    ray.init(num_cpus=8, include_dashboard=False, runtime_env={"env_vars": {"PYTHONPATH": paths}})
    yield
    ray.shutdown()


def v1_step(folder, settings, **options):
    """The rewards of a step's batch. The v1 trainer's own methods feed the workers and sample the queue."""
    import transfer_queue
    from torch.utils.data import DataLoader
    from transformers import AutoTokenizer
    from verl.trainer.ppo.v1 import AgentLoopManagerTQ, get_trainer_cls
    from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

    more = [
        "actor_rollout_ref.rollout.agent.num_workers=1", "actor_rollout_ref.rollout.n=2", "data.train_batch_size=5",
        "transfer_queue.backend.SimpleStorage.num_data_storage_units=1", "algorithm.adv_estimator=grpo",
    ]  # fmt: skip
    config, _ = configured(folder, settings, more=more, **options)
    assert config.trainer.use_v1
    transfer_queue.init(config.transfer_queue)
    trainer = get_trainer_cls(config.trainer.v1.trainer_mode)(config=config)
    rows = RLHFDataset([str(folder / "train.parquet")], AutoTokenizer.from_pretrained(SMALL_MODEL), config.data)
    trainer.train_dataloader_it, trainer.global_steps = iter(DataLoader(rows, 5, collate_fn=collate_fn)), 1
    trainer.agent_loop_manager = AgentLoopManagerTQ.create(config=config, llm_client=RemoteServer())
    trainer.prepare_step()
    batch, _ = trainer.replay_buffer.sample(global_steps=1, partition_id="train", batch_size=5)
    scores = transfer_queue.kv_batch_get(keys=batch.keys, partition_id="train", select_fields=["rm_scores"])
    return [round(float(score.sum()), 6) for score in scores["rm_scores"]]


def test_the_v1_trainer_gets_every_rollout_of_the_curriculums_tasks(tmp_path, cluster):
    assert v1_step(tmp_path, FAULTY, curriculum=str(tmp_path / "curriculum.jsonl")) == [0.75] * 10
    groups = {(line["training"]["group"], line["task_id"]) for line in read_lines(tmp_path / "records.jsonl")}
    drawn = [line for line in read_lines(tmp_path / "curriculum.jsonl") if "task" in line]
    assert len(groups) == 5
    assert groups <= {(line["group"], line["task"]) for line in drawn}


def test_a_wrong_key_for_the_users_model_stops_the_v1_trainer(tmp_path, cluster):
    """It would train on the rollouts that ask nothing."""
    with ModelServer(in_order(Raw(401, "{}"))) as user, pytest.raises(ValueError, match="stops the job.*401"):
        v1_step(tmp_path, SHAPED | {"user_model": {"name": "u", "base_url": user.url}})
