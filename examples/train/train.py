"""Forge tasks, fine-tune on some of the teacher's episodes, run GRPO, and report on databases that were kept out.

python examples/train/train.py --out trained [--gpu] [--compare]
"""

import argparse
import asyncio
import json
import math
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from databases import write_databases
from datasets import Dataset
from policy import Policy
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen3_template

from bird_interact import Settings, read_records, run_to_folder
from bird_interact.trainers import TaskSource
from bird_interact.trainers.trl import grpo_arguments

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Size:
    model: str
    forging: tuple  # flags
    databases: int
    tasks: int  # one in five is kept for the test
    lessons: float  # the share of the others that fine-tuning sees, so that GRPO has room to gain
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
    model="HuggingFaceTB/SmolLM2-135M-Instruct", forging=("--level", "1-2", "--read-only"),
    databases=20, tasks=300, lessons=0.8,
    settings={"max_turns": 3, "prompts": HERE / "prompts"},
    batch=2, tuning_rate=3e-4, grpo_steps=6, grpo_rate=1e-5, rollouts=12, group=4, reply_tokens=110, episode_tokens=400,
)  # fmt: skip
GPU = Size(
    model="Qwen/Qwen2.5-1.5B-Instruct", forging=(), databases=30, tasks=3000, lessons=0.3, settings={"max_turns": 15},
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


def lessons(tasks, settings, count, out):
    """The teacher's episodes. Each ends with a reply that calls no tool, since TRL generates until it sees one."""
    asyncio.run(run_to_folder(tasks, "teacher", out / "teacher", settings, split="train", limit=count))
    command("export", out / "teacher", "--format", "messages", "--out", out / "teacher.jsonl")
    last_outputs = {record.task_id: record.tool_calls[-1].output for record in read_records(out / "teacher")}
    rows = []
    for line in (out / "teacher.jsonl").read_text(encoding="utf-8").splitlines():
        episode = json.loads(line)
        messages = episode["messages"]
        for message in messages:
            message["content"] = "" if message.get("tool_calls") else message["content"]  # without its reasons
            for call in message.get("tool_calls", []):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        messages.append({"role": "tool", "content": last_outputs[episode["task_id"]]})
        messages.append({"role": "assistant", "content": "Done."})
        rows.append((episode["task_id"], {"messages": messages, "tools": json.dumps(episode["tools"])}))
    # As JSON, or Arrow would give each call the arguments of all the others.
    return Dataset.from_list([row for _, row in sorted(rows, key=lambda row: row[0])], on_mixed_types="use_json")


def train(size, databases, compare, out, device):
    tasks, settings = out / "forged" / "tasks.jsonl", Settings(grader="strict", **size.settings)
    databases = databases or write_databases(out / "databases", min(size.databases, size.tasks))
    command("forge", *databases, "--out", tasks.parent, "--count", size.tasks, *size.forging)
    set_seed(0)
    model, tokenizer = load(size.model, device)
    on_gpu = device == "cuda"
    common = {
        "use_cpu": not on_gpu, "bf16": on_gpu, "gradient_checkpointing": on_gpu,
        "per_device_train_batch_size": size.batch, "save_strategy": "no", "report_to": "none",
    }  # fmt: skip

    def evaluate(stage, keep_as=None):
        if keep_as:
            model.save_pretrained(out / keep_as)
            tokenizer.save_pretrained(out / keep_as)
        policy = Policy(model, tokenizer, size.reply_tokens)
        asyncio.run(run_to_folder(tasks, policy.play, out / stage, settings, split="test", concurrency=50))
        command("report", out / stage)

    evaluate("before")

    tuning = SFTConfig(
        out / "logs", num_train_epochs=1, learning_rate=size.tuning_rate, warmup_steps=5, assistant_only_loss=True,
        max_length=None, logging_steps=20, **common,
    )  # fmt: skip
    taught = lessons(tasks, settings, math.ceil(size.lessons * 0.8 * size.tasks), out)
    SFTTrainer(model, args=tuning, train_dataset=taught, processing_class=tokenizer).train()
    evaluate("tuned", keep_as="tuned_model")

    def reinforce(ending, curriculum):
        grpo = GRPOConfig(
            out / "logs", max_steps=size.grpo_steps, learning_rate=size.grpo_rate, num_generations=size.group,
            gradient_accumulation_steps=size.rollouts // size.batch, max_completion_length=size.episode_tokens,
            max_tool_calling_iterations=settings.max_turns, logging_steps=1, **common,
        )  # fmt: skip
        with TaskSource(tasks, settings, records=out / f"grpo{ending}.jsonl", curriculum=curriculum) as source:
            GRPOTrainer(model, args=grpo, processing_class=tokenizer, **grpo_arguments(source, "train")).train()
        command("report", out / f"grpo{ending}.jsonl")
        evaluate(f"after{ending}", keep_as=f"model{ending}")
        command("report", out / "tuned", out / f"after{ending}")

    reinforce("", out / "curriculum.jsonl")
    if compare:
        model, _ = load(out / "tuned_model", device)
        reinforce("_uniform", None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for the tasks, the runs and the model")
    parser.add_argument("--gpu", action="store_true", help=f"train {GPU.model} on every level, on a GPU")
    parser.add_argument("--database", action="append", help="anything that `forge` takes; give three or more")
    parser.add_argument("--compare", action="store_true", help="run GRPO a second time, without the curriculum")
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
    train(size, flags.database, flags.compare, flags.out, "cuda" if flags.gpu else "cpu")


if __name__ == "__main__":
    main()
