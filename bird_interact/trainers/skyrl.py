"""SkyRL: a dataset and a text environment. SkyRL has no mask, so an outage that outlasts the retries is raised."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.extras import require
from bird_interact.trainers.source import TaskSource, check_source

require("skyrl-gym", "0.4", "skyrl")
require("datasets", "4", "skyrl")

import skyrl_gym  # noqa: E402
from datasets import Dataset  # noqa: E402
from skyrl_gym.envs.base_text_env import BaseTextEnv  # noqa: E402

__all__ = ["dataset", "register"]

_NAME = "bird_interact"
Messages = list[dict[str, Any]]


def dataset(source: TaskSource, split: str | None = None, *, name: str = _NAME) -> Any:
    """Write it with `to_parquet`. `name` is the one given to `register`."""
    check_source(source)
    # SkyRL drops a row whose prompt is long. The environment gives the real one, so the row needs none.
    rows = [row | {"prompt": [{"role": "user", "content": ""}]} for row in source.rows(split)]
    return Dataset.from_list([row | {"env_class": name, "data_source": name} for row in rows])


def _refuse_dropped_rows(config: Any, name: str) -> None:
    """A row may be long for a system message of the user's, or because an earlier release wrote it."""
    from transformers import AutoTokenizer

    files = [file for file in (*config.data.train_data, *config.data.val_data) if file.endswith(".parquet")]
    rows = [row for file in files if Path(file).is_file() for row in Dataset.from_parquet(file)]
    if prompts := {json.dumps(row["prompt"]) for row in rows if row.get("env_class") == name}:
        tokenizer = AutoTokenizer.from_pretrained(config.trainer.policy.model.path)
        to_tokens = partial(tokenizer.apply_chat_template, add_generation_prompt=True, return_dict=False)
        if (
            longest := max(len(to_tokens(json.loads(prompt))) for prompt in prompts)
        ) > config.trainer.max_prompt_length:
            raise InputError(f"SkyRL would drop rows of the dataset; set trainer.max_prompt_length={longest} or more")


def register(source: TaskSource, generator: Any, *, name: str = _NAME) -> None:
    """Call it in the process that generates. `generator` is SkyRL's configuration, or that section of it."""
    check_source(source)
    if source.has_curriculum:
        raise InputError("SkyRL names no groups, so it cannot follow a curriculum; use `export RUN --format tasks`")
    if hasattr(generator, "generator"):
        _refuse_dropped_rows(generator, name)
        generator = generator.generator
    if not hasattr(generator, "max_turns"):
        raise InputError("give register SkyRL's configuration, as in register(source, cfg)")
    if generator.max_turns == 1:  # SkyRL's default, under which nobody could ask and then answer
        raise InputError(f"an episode takes several turns; set generator.max_turns={source.settings.max_turns}")
    if generator.batched:
        raise InputError("a batched generator plays a single turn; set generator.batched=false")
    keeps_last_reward = bool(generator.step_wise_trajectories or generator.chat_template.name_or_path)
    # A class, since SkyRL also asks the entry point to add up the metrics.
    environment = type("BirdInteract", (_Environment,), {"source": source, "pays_totals": keeps_last_reward})
    skyrl_gym.registry.pop(name, None)  # a notebook's cell may be run again
    skyrl_gym.register(name, entry_point=environment)


class _Environment(BaseTextEnv):
    source: TaskSource
    pays_totals: bool  # where SkyRL would drop what earlier steps earned

    def __init__(self, env_config: Any = None, extras: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        extras = extras or {}
        self.max_turns = extras.get("max_turns")
        self._rollout = self.source.rollout(extras)
        self._prompts = self._rollout.prompts
        self._turns, self._total = 0, 0.0

    def init(self, prompt: Messages) -> tuple[Messages, dict[str, Any]]:
        opening = self._rollout.begin().result()
        self._raise_any_outage()
        system = [message["content"] for message in prompt if message["role"] == "system"]
        if tools := self._rollout.chat_tools:  # SkyRL gives the chat template none
            declared = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools)
            system.append(self._prompts.render("text_tools/declared", tools=declared))
        first = [{"role": "system", "content": "\n\n".join(system)}] if system else []
        return [*first, {"role": "user", "content": opening}], {}

    def step(self, action: str) -> dict[str, Any]:
        observations = self._rollout.play(self._rollout.actions_in(action)).result()
        self._raise_any_outage()
        self._turns += 1
        is_done = self._rollout.done or bool(self.max_turns and self._turns >= self.max_turns)
        if is_done:
            self._rollout.finish().result()
        texts = [observation.text for observation in observations]
        if self._rollout.tools:
            texts = [self._prompts.render("text_tools/output", text=text) for text in texts]
        earned = float(sum(observation.reward for observation in observations if observation.reward is not None))
        self._total += earned
        return {
            "observations": [] if is_done else [{"role": "user", "content": "\n".join(texts)}],
            "reward": self._total if self.pays_totals else earned,
            "done": is_done,
            "metadata": {},
        }

    def close(self) -> None:
        if self._rollout.has_begun and not (self._turns or self._rollout.done):
            self._rollout.abandon()
            raise InputError("the first prompt, with its tools, does not fit; raise generator.max_input_length")
        if self._rollout.has_begun:
            self._rollout.finish().result()

    def _raise_any_outage(self) -> None:
        if outage := self._rollout.outage():
            self.close()
            raise outage
