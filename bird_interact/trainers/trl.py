"""TRL's `GRPOTrainer`, through its `environment_factory`."""

import asyncio
import inspect
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from bird_interact.core.actions import ToolCall
from bird_interact.core.errors import InputError
from bird_interact.episodes.modes import MODES
from bird_interact.extras import require
from bird_interact.prompts import Prompts
from bird_interact.trainers.rollout import Rollout
from bird_interact.trainers.source import TaskSource, check_source

require("trl", "1.20", "trl")  # the release in which we have seen a missing reward stay out of the baseline

from accelerate.utils import broadcast_object_list  # noqa: E402
from datasets import Dataset  # noqa: E402
from transformers import TrainerCallback  # noqa: E402

__all__ = ["grpo_arguments"]

_IN_A_CHECKPOINT = "bird_interact_curriculum"


def grpo_arguments(
    source: TaskSource,
    split: str | None = None,
    *,
    eval_split: str | None = None,
    reward_funcs: Sequence[Any] = (),
    callbacks: Sequence[Any] = (),
) -> dict[str, Any]:
    """For `GRPOTrainer(model, **grpo_arguments(...))`."""
    check_source(source)
    if not MODES[source.settings.mode].has_tools:
        raise InputError("TRL goes on only after a tool call, so it cannot play a conversation; use mode a")
    given = reward_funcs if isinstance(reward_funcs, list | tuple) else [reward_funcs]
    others = [function for function in given if function is not None]
    tools = {tool["name"]: _as_method(tool) for tool in Prompts(source.settings.prompts).tools}
    environment = type("BirdInteract", (_Environment,), tools)
    # TRL adds up the rewards that are not missing. Beside another reward, a missing one would count as zero.
    can_mask = not others
    follower = _Follower(source, split) if source.has_curriculum else None
    arguments = {
        "train_dataset": _dataset(source, split, follows_curriculum=bool(follower)),
        "environment_factory": lambda: environment(source, can_mask, follower),
        "reward_funcs": others,
    }
    if all_callbacks := [*callbacks, *filter(None, [follower])]:
        arguments["callbacks"] = all_callbacks
    return arguments | ({"eval_dataset": _dataset(source, eval_split)} if eval_split else {})


def _dataset(source: TaskSource, split: str | None, follows_curriculum: bool = False) -> Any:
    # TRL appends what `reset` returns to the last message.
    own = {"prompt": [{"role": "user", "content": ""}], "follows_curriculum": follows_curriculum}
    return Dataset.from_list([row | own for row in source.rows(split)])


class _Follower(TrainerCallback):
    """A row then only stands for a group, whose task the curriculum draws. Its state goes into each checkpoint."""

    def __init__(self, source: TaskSource, split: str | None) -> None:
        self._source, self._split = source, split
        self._job, self._state = "", None

    def drawn_for(self, row: dict[str, Any]) -> dict[str, Any]:
        if self._state is None:
            raise InputError("the curriculum needs its callback; give your own to grpo_arguments(callbacks=...)")
        return self._source.draw(self._split, f"{self._job}/{self._state.global_step}/{row['task_id']}")

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero and (saved := state.stateful_callbacks.get(_IN_A_CHECKPOINT)):
            self._source.curriculum(self._split).load_state_dict(saved)
        [self._job], self._state = broadcast_object_list([uuid.uuid4().hex[:12]]), state

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.stateful_callbacks[_IN_A_CHECKPOINT] = self._source.curriculum(self._split).state_dict()


class _Environment:
    """TRL pools these, and offers each public method but the two below as a tool."""

    def __init__(self, source: TaskSource, can_mask: bool, follower: _Follower | None) -> None:
        self._source, self._can_mask, self._follower = source, can_mask, follower
        self._rollout: Rollout | None = None

    def reset(self, /, **row: Any) -> str:
        if self._rollout:
            self._rollout.abandon()
        if self._follower and row.get("follows_curriculum"):
            row = self._follower.drawn_for(row)
        self._rollout = self._source.rollout(row)
        return self._rollout.begin().result()

    def get_reward(self) -> float | None:
        assert self._rollout, "TRL resets an environment first"
        reward = self._rollout.finish().result()
        if (outage := self._rollout.outage()) and (outage.is_setup_error or not self._can_mask):
            raise outage
        return reward


def _as_method(tool: dict[str, Any]) -> Callable[..., Any]:
    """TRL reads a tool's schema from a signature and a docstring. Whatever the model sends, the episode judges it."""

    async def method(self: _Environment, /, **arguments: Any) -> str:
        assert self._rollout, "TRL resets an environment first"
        [observation] = await asyncio.wrap_future(self._rollout.play([ToolCall(tool["name"], arguments)]))
        return observation.text

    arguments = tool["parameters"]["properties"]
    described = "".join(f"    {name}: {argument['description']}\n" for name, argument in arguments.items())
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter("self", kind),
        *(inspect.Parameter(name, kind, annotation=str) for name in arguments),
    ]
    method.__name__ = tool["name"]
    method.__doc__ = tool["description"] + (f"\n\nArgs:\n{described}" if arguments else "")
    method.__annotations__ = dict.fromkeys(arguments, str)
    method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return method
