"""Through TRL's own trainer. Where the policy is scripted, only the sampling of its tokens is replaced."""

import json
import math
import subprocess
import sys

import pytest
from support.helpers import EXAMPLE, ROOT, example_folder, read_lines
from support.training import (
    BROKEN,
    CHAT_TEMPLATE,
    FAULTY,
    ON_SQLITE,
    RIGHT,
    SHAPED,
    SMALL_MODEL,
    assert_no_solution_in,
    first_records,
    levelled_tasks,
    records_of_run,
    reply_to,
)  # fmt: skip

from bird_interact import InfrastructureError, InputError, read_records
from bird_interact.prompts import Prompts
from bird_interact.trainers import TaskSource

pytestmark = pytest.mark.trl


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer
    from trl.chat_template_utils import qwen3_template

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.chat_template, tokenizer.response_template = CHAT_TEMPLATE, qwen3_template
    return tokenizer


def trainer_of(folder, tokenizer, source, model=None, policy=reply_to, rollouts=10, steps=1, **options):
    from transformers import LlamaConfig, LlamaForCausalLM
    from trl import GRPOConfig, GRPOTrainer

    from bird_interact.trainers.trl import grpo_arguments

    class Scripted(GRPOTrainer):
        def _generate_single_turn(self, prompt_ids, *_, **__):
            replies = [policy(tokenizer.decode(ids)) + tokenizer.eos_token for ids in prompt_ids]
            return tokenizer(replies, add_special_tokens=False)["input_ids"], None, None

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = GRPOConfig(
        folder / "logs", use_cpu=True, bf16=False, max_steps=2 if model else steps, num_generations=2,
        per_device_train_batch_size=2, gradient_accumulation_steps=rollouts // 2, max_completion_length=8000,
        learning_rate=1e-4, save_strategy="steps" if steps > 1 else "no", save_steps=1, logging_steps=1,
        gradient_checkpointing=False, report_to="none",
    )  # fmt: skip
    model = model or LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=10_000, **sizes))
    return Scripted(model, args=config, processing_class=tokenizer, **grpo_arguments(source, **options))


def rollouts_of(trainer):
    """One batch as training makes it, without the backward pass."""
    trainer.model.train()
    batch = trainer._generate_and_score_completions([row for row in trainer.train_dataset for _ in range(2)])
    return list(trainer._logs["rewards"]["BirdInteract"]), batch["advantages"].tolist()


def test_it_gives_the_record_of_the_other_doors_through_passing_outages(tmp_path, tokenizer, caplog):
    from transformers.utils import get_json_schema

    with TaskSource(EXAMPLE, FAULTY, records=tmp_path / "records.jsonl", retries=20) as source:
        trainer = trainer_of(tmp_path, tokenizer, source)
        assert rollouts_of(trainer)[0] == [0.75] * 10
    assert "trying again" in caplog.text
    assert first_records(tmp_path / "records.jsonl") == records_of_run(tmp_path, SHAPED)
    assert_no_solution_in(json.dumps([list(trainer.train_dataset), list(trainer._logs["prompt"])]) + caplog.text)
    offered = {tool["name"]: tool for tool in (get_json_schema(method)["function"] for method in trainer.tools)}
    assert len(offered) == len(Prompts().tools)
    for ours in Prompts().tools:
        assert offered[ours["name"]]["description"] == ours["description"]
        assert offered[ours["name"]]["parameters"]["properties"] == ours["parameters"]["properties"]


def test_an_outage_is_left_out_of_its_group(tmp_path, tokenizer):
    with TaskSource(EXAMPLE, FAULTY, records=tmp_path / "records.jsonl", retries=0) as source:
        rewards, advantages = rollouts_of(trainer_of(tmp_path, tokenizer, source))
    lost = [record["reward"] is None for record in read_lines(tmp_path / "records.jsonl")]
    assert any(first != second for first, second in zip(lost[::2], lost[1::2], strict=True))
    assert [math.isnan(reward) for reward in rewards] == lost
    assert advantages == [0] * 10  # as a zero, it would have lifted its sibling


def test_beside_another_reward_an_outage_is_raised(tmp_path, tokenizer):
    def brevity(completions, **_):
        return [0.1] * len(completions)

    with TaskSource(EXAMPLE, BROKEN, retries=0) as source, pytest.raises(InfrastructureError, match="has no reward"):
        rollouts_of(trainer_of(tmp_path, tokenizer, source, reward_funcs=[brevity]))


def test_a_conversation_is_refused(tmp_path, tokenizer):
    with pytest.raises(InputError, match="use mode a"):
        trainer_of(tmp_path, tokenizer, TaskSource(EXAMPLE, {"mode": "c"}))


def test_grpo_moves_the_weights_towards_the_paid_answer(tmp_path, tokenizer):
    import torch
    from support.helpers import row, write_lines
    from transformers import AutoModelForCausalLM

    paid, unpaid = (
        f'<tool_call>{{"name": "submit", "arguments": {{"sql": "SELECT count(*) FROM {table}"}}}}</tool_call>'
        for table in ("bikes", "rides")
    )
    answers = iter([paid, unpaid] * 2)
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    prompt = "<|im_start|>user\nSchema: bikes(bike_id)\nRequest: Vague.<|im_end|>\n<|im_start|>assistant\n"

    @torch.no_grad()
    def lead():
        ids = [tokenizer(prompt + reply, return_tensors="pt")["input_ids"] for reply in (unpaid, paid)]
        losses = [model(tokens, labels=tokens).loss.item() * tokens.shape[1] for tokens in ids]
        return losses[0] - losses[1]

    before = lead()
    tasks = write_lines(tmp_path / "tasks.jsonl", [row()])
    with TaskSource(tasks, {"prompts": ROOT / "examples/train/prompts"}, databases=example_folder()) as source:
        trainer = trainer_of(
            tmp_path, tokenizer, source, model, lambda text: "" if "coins" in text else next(answers), 2
        )
        trainer.train()
    assert [entry["reward"] for entry in trainer.state.log_history[:2]] == [0.5, 0.5]
    assert lead() > before + 1


def test_a_curriculum_picks_the_tasks_and_goes_back_with_a_checkpoint(tmp_path, tokenizer):
    right = json.dumps({"name": "submit", "arguments": {"sql": RIGHT}})
    settings = ON_SQLITE | {"prompts": ROOT / "examples/train/prompts"}

    def policy(text):
        return "" if "coins" in text else f"<tool_call>{right}</tool_call>"

    def train(name, steps, **options):
        files = {"databases": example_folder(), "curriculum": tmp_path / f"{name}.jsonl", "records": tmp_path / name}
        with TaskSource(levelled_tasks(tmp_path / "tasks.jsonl"), settings, **files) as source:
            trainer = trainer_of(tmp_path, tokenizer, source, policy=policy, rollouts=16, steps=steps, split="train")
            trainer.train(**options)
            groups = source.curriculum("train").state_dict()["groups"]
        assert [rewards for _, _, rewards in groups] == [[1, 1]] * 8 * steps
        return [task for _, task, _ in groups]

    first = train("first", 3)
    assert ({task[:2] for task in first[:8]}, max(first)[:2]) == ({"t1"}, "t2")
    assert train("resumed", 3, resume_from_checkpoint=str(tmp_path / "logs" / "checkpoint-2"))[:16] == first[:16]
    assert len(read_lines(tmp_path / "resumed")) == 16


def test_the_recipe_runs_from_end_to_end(tmp_path, tokenizer):
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    # SmolLM2's shape at a thousandth of its cost. Its own tokens are sampled, and nothing is scripted.
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.from_pretrained(SMALL_MODEL, num_attention_heads=1, num_key_value_heads=1, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "small")
    AutoTokenizer.from_pretrained(SMALL_MODEL).save_pretrained(tmp_path / "small")
    flags = "--out", tmp_path / "out", "--model", tmp_path / "small", "--tasks", "5", "--grpo-steps", "1"
    done = subprocess.run([sys.executable, ROOT / "examples/train/train.py", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "paired by task" in done.stdout
    assert [record["outcome"] for record in read_lines(tmp_path / "out" / "grpo.jsonl")] == ["scored"] * 12
    assert len(read_lines(tmp_path / "out" / "teacher.jsonl")) == 4
    trained_on, tested_on = (
        {record.database for record in read_records(tmp_path / "out" / name)} for name in ("grpo.jsonl", "after")
    )
    assert (len(tested_on), trained_on & tested_on) == (1, set())
    assert (tmp_path / "out" / "model" / "model.safetensors").exists()
