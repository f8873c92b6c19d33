"""Forge tasks, fine-tune on the teacher's episodes, run GRPO, and report the test split at each stage.

python examples/train/train.py --out trained [--gpu]
"""

import argparse
import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from datasets import Dataset
from policy import Policy
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen3_template

from bird_interact import Settings, example_folder, read_records, run_to_folder
from bird_interact.trainers import TaskSource
from bird_interact.trainers.trl import grpo_arguments

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Size:
    model: str
    levels: str
    tasks: int  # one in five is kept for the test
    settings: dict
    batch: int
    tuning_rate: float
    grpo_steps: int
    grpo_rate: float
    rollouts: int  # in each step
    group: int
    reply_tokens: int
    episode_tokens: int


# With three turns the teacher asks, submits, and submits the follow-up, and reads nothing.
CPU = Size(
    model="HuggingFaceTB/SmolLM2-135M-Instruct", levels="1", tasks=400,
    settings={"max_turns": 3, "prompts": HERE / "prompts"},
    batch=2, tuning_rate=3e-4, grpo_steps=8, grpo_rate=5e-6, rollouts=8, group=4, reply_tokens=110, episode_tokens=400,
)  # fmt: skip
GPU = Size(
    model="Qwen/Qwen2.5-1.5B-Instruct", levels="1-10", tasks=3000, settings={"max_turns": 15},
    batch=4, tuning_rate=2e-5, grpo_steps=200, grpo_rate=1e-6, rollouts=64, group=8,
    reply_tokens=512, episode_tokens=6144,
)  # fmt: skip


def command(*arguments):
    if status := subprocess.run([sys.executable, "-m", "bird_interact", *map(str, arguments)]).returncode:
        sys.exit(status)


def load(name, device):
    tokenizer = AutoTokenizer.from_pretrained(name)
    if "tool" not in (tokenizer.chat_template or ""):
        tokenizer.chat_template = (HERE / "chat_template.jinja").read_text()
        tokenizer.response_template = qwen3_template  # how TRL finds <tool_call> in ChatML
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device), tokenizer


def lessons(tasks, settings, out):
    """The teacher's episodes. Each ends with a reply that calls no tool, since TRL generates until it sees one."""
    asyncio.run(run_to_folder(tasks, "teacher", out / "teacher", settings, split="train"))
    command("export", out / "teacher", "--format", "messages", "--out", out / "teacher.jsonl")
    last_outputs = {record.task_id: record.tool_calls[-1].output for record in read_records(out / "teacher")}
    rows = []
    for line in (out / "teacher.jsonl").read_text(encoding="utf-8").splitlines():
        episode = json.loads(line)
        messages = episode["messages"]
        for message in messages:
            message["content"] = message["content"] or ""
            for call in message.get("tool_calls", []):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        messages.append({"role": "tool", "content": last_outputs[episode["task_id"]]})
        messages.append({"role": "assistant", "content": "Done."})
        rows.append((episode["task_id"], {"messages": messages, "tools": json.dumps(episode["tools"])}))
    # As JSON, or Arrow would give each call the arguments of all the others.
    return Dataset.from_list([row for _, row in sorted(rows, key=lambda row: row[0])], on_mixed_types="use_json")


def train(size, database, out, device):
    tasks, settings = out / "forged" / "tasks.jsonl", Settings(grader="strict", **size.settings)
    command("forge", database, "--out", tasks.parent, "--count", size.tasks, "--level", size.levels)
    set_seed(0)
    model, tokenizer = load(size.model, device)
    on_gpu = device == "cuda"
    common = {
        "use_cpu": not on_gpu, "bf16": on_gpu, "gradient_checkpointing": on_gpu,
        "per_device_train_batch_size": size.batch, "save_strategy": "no", "report_to": "none",
    }  # fmt: skip

    def evaluate(stage):
        policy = Policy(model, tokenizer, size.reply_tokens)
        asyncio.run(run_to_folder(tasks, policy.play, out / stage, settings, split="test", concurrency=50))
        command("report", out / stage)

    evaluate("before")

    tuning = SFTConfig(
        out / "logs", num_train_epochs=1, learning_rate=size.tuning_rate, warmup_steps=5, assistant_only_loss=True,
        max_length=None, logging_steps=20, **common,
    )  # fmt: skip
    SFTTrainer(model, args=tuning, train_dataset=lessons(tasks, settings, out), processing_class=tokenizer).train()
    evaluate("tuned")

    grpo = GRPOConfig(
        out / "logs", max_steps=size.grpo_steps, learning_rate=size.grpo_rate, num_generations=size.group,
        gradient_accumulation_steps=size.rollouts // size.batch, max_completion_length=size.episode_tokens,
        max_tool_calling_iterations=settings.max_turns, logging_steps=1, **common,
    )  # fmt: skip
    with TaskSource(tasks, settings, records=out / "grpo.jsonl") as source:
        GRPOTrainer(model, args=grpo, processing_class=tokenizer, **grpo_arguments(source, "train")).train()
    model.save_pretrained(out / "model")
    tokenizer.save_pretrained(out / "model")
    evaluate("after")
    command("report", out / "before", out / "after")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for the tasks, the runs and the model")
    parser.add_argument("--gpu", action="store_true", help=f"train {GPU.model} on every tier, on a GPU")
    parser.add_argument("--database", default=example_folder() / "bikeshare", help="anything that `forge` takes")
    parser.add_argument("--model", help="another model, by its name or folder")
    parser.add_argument("--tasks", type=int, help="how many to forge; at least 5")
    parser.add_argument("--grpo-steps", type=int)
    flags = parser.parse_args()
    size = GPU if flags.gpu else CPU
    given = {name: getattr(flags, name) for name in ("model", "tasks", "grpo_steps")}
    size = replace(size, **{name: value for name, value in given.items() if value is not None})
    if flags.out.exists():
        parser.error(f"{flags.out} exists; name a new folder")
    if size.tasks < 5 or size.grpo_steps < 1:
        parser.error("--tasks must be at least 5, and --grpo-steps at least 1")
    if flags.gpu and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; install its CUDA build, or drop --gpu")
    train(size, flags.database, flags.out, "cuda" if flags.gpu else "cpu")


if __name__ == "__main__":
    main()
