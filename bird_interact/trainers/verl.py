"""verl: a dataset and an agent loop. verl has no mask, so an outage that outlasts the retries stops the job."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bird_interact.core.actions import Action, Observation, ToolCall
from bird_interact.core.call_formats import MOST_CALLS
from bird_interact.core.errors import InputError
from bird_interact.extras import require
from bird_interact.llm.formats import parse_arguments
from bird_interact.trainers.rollout import Rollout
from bird_interact.trainers.source import TaskSource, check_source, shared_source

require("verl", "0.9.1", "verl")

from datasets import Dataset  # noqa: E402
from omegaconf import OmegaConf  # noqa: E402
from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput  # noqa: E402
from verl.experimental.agent_loop.tool_parser import ToolParser  # noqa: E402
from verl.tools.schemas import OpenAIFunctionToolSchema  # noqa: E402

__all__ = ["AgentLoop", "dataset"]

_NAME = "bird_interact"


def dataset(
    source: TaskSource, split: str | None = None, *, name: str = _NAME, follows_curriculum: bool = False
) -> Any:
    """Write it with `to_parquet`. `name` is the agent loop's. With a curriculum, a row only stands for a group."""
    check_source(source)
    rows = []
    for index, row in enumerate(source.rows(split)):
        # verl's trainers expect `reward_model`, and log it. The solution stays out.
        expected = {"data_source": name, "agent_name": name, "reward_model": {"style": "rule", "ground_truth": ""}}
        about = {
            "index": index,
            "task_id": row["task_id"],
            "split": row["split"],
            "follows_curriculum": follows_curriculum,
        }
        rows.append({"prompt": row["prompt"], "extra_info": about, **expected})
    return Dataset.from_list(rows)


@dataclass
class _Tokens:
    """The prompt and all since. The mask and the log probabilities cover only what came after the prompt."""

    ids: list[int]
    mask: list[int] = field(default_factory=list)
    logprobs: list[float] | None = None


class AgentLoop(AgentLoopBase):
    """`source` holds the arguments of a `TaskSource`. verl makes one of these for every rollout."""

    def __init__(self, *arguments: Any, source: Any = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._source_options = source
        self._generating_seconds = 0.0
        self._from_the_server: dict[str, Any] = {}
        self._routed_experts: Any = None

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> Any:
        try:
            return await self._play(await self._rollout(row), sampling_params, row)
        except Exception as error:
            if "session_id" in row:  # only the v1 trainer gives one
                await _stop_the_job(error)
            raise

    async def _rollout(self, row: Mapping[str, Any]) -> Rollout:
        if not isinstance(self._source_options, Mapping) or "tasks" not in self._source_options:
            raise InputError("the agent loop's entry needs `source: {tasks: FILE}`")
        source = shared_source(OmegaConf.to_object(OmegaConf.create(self._source_options)))
        about = {**(row.get("extra_info") or {}), "group": row.get("uid")}
        if about.get("follows_curriculum"):
            about = await asyncio.to_thread(source.draw, about["split"], about["group"])
        return source.rollout(about)

    async def _play(self, rollout: Rollout, sampling_params: dict[str, Any], row: Mapping[str, Any]) -> Any:
        try:
            messages = [message for message in row["raw_prompt"] if message["role"] == "system"]
            messages.append({"role": "user", "content": await asyncio.wrap_future(rollout.begin())})
            tokens = await self._converse(rollout, messages, sampling_params)
            reward = await asyncio.wrap_future(rollout.finish())
        finally:
            rollout.abandon()
        if outage := rollout.outage():
            raise outage
        start, limit = len(tokens.ids) - len(tokens.mask), self.rollout_config.response_length
        return AgentLoopOutput(
            prompt_ids=tokens.ids[:start],
            response_ids=tokens.ids[start:][:limit],
            response_mask=tokens.mask[:limit],
            response_logprobs=tokens.logprobs[:limit] if tokens.logprobs else None,
            routed_experts=None if self._routed_experts is None else self._routed_experts[: start + limit],
            reward_score=reward,
            num_turns=len(messages),
            multi_modal_data={},
            metrics={"generate_sequences": self._generating_seconds},
            extra_fields=self._from_the_server | {"turn_scores": [], "tool_rewards": []},
        )

    async def _whole_prompt(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> list[int]:
        """verl cuts a long one, and the rules with it, or raises an error that advises this."""
        room = self.rollout_config.prompt_length
        try:
            if len(ids := await self.ct_build_initial_tokens(messages, tools=tools)) < room:
                return list(ids)
        except ValueError as error:
            if "prompt_length" not in str(error):
                raise
        raise InputError(f"the first prompt fills all {room} tokens; raise data.max_prompt_length")

    async def _converse(self, rollout: Rollout, messages: list[dict[str, Any]], sampling: dict[str, Any]) -> _Tokens:
        tools, limit, request = rollout.chat_tools or None, self.rollout_config.response_length, uuid.uuid4().hex
        tokens = _Tokens(await self._whole_prompt(messages, tools))
        if tools and tokens.ids == await self._whole_prompt(messages, None):
            raise InputError(
                "the chat template ignores tools; set actor_rollout_ref.model.custom_chat_template, or use mode c"
            )
        parser = ToolParser.get_tool_parser(self.rollout_config.multi_turn.format, self.tokenizer)
        if tools and parser.stop_token_ids:
            sampling = sampling | {"stop_token_ids": [*(sampling.get("stop_token_ids") or ()), *parser.stop_token_ids]}
        while not rollout.done:
            tokens, written = await self._generate(request, tokens, sampling)
            if len(tokens.mask) > limit:  # what is cut from the response must earn nothing
                break
            reply = self._text_of(written)
            # verl's parsers pass over a call that they cannot read. Ours makes it one that the episode refuses.
            actions = await _calls_in(written, parser, tools or []) or rollout.actions_in(reply)
            observations = await asyncio.wrap_future(rollout.play(actions))
            # The reply's own tokens stay, and this only stands in for them. Some templates refuse a second call.
            calls = [_as_request(action) for action in actions[:1] if isinstance(action, ToolCall)]
            said: dict[str, Any] = {"content": "", "tool_calls": calls} if calls else {"content": reply}
            messages.append({"role": "assistant", **said})
            if rollout.done:
                break
            replies = [_as_reply(*pair) for pair in zip(actions, observations, strict=False)]
            merged, mask, logprobs = await self.ct_merge_context_msg(
                messages, messages + replies, tokens.ids, tokens.mask, tokens.logprobs, tools=tools
            )
            if len(mask) >= limit:
                break
            messages += replies
            tokens = _Tokens(merged.token_ids, mask, logprobs)
        return tokens

    async def _generate(self, request: str, tokens: _Tokens, sampling: dict[str, Any]) -> tuple[_Tokens, list[int]]:
        started = time.perf_counter()
        output = await self.server_manager.generate(request_id=request, prompt_ids=tokens.ids, sampling_params=sampling)
        self._generating_seconds += time.perf_counter() - started
        # These say which versions of the policy wrote the response, so the first one's stays.
        first = {name: value for name, value in self._from_the_server.items() if name == "min_global_steps"}
        self._from_the_server = output.extra_fields | first
        merged, mask, logprobs = await self.ct_merge_assistant_token(
            tokens.ids,
            output.token_ids,
            tokens.mask,
            (tokens.logprobs or []) if output.log_probs else None,
            assistant_logprobs=output.log_probs or None,
        )
        self._routed_experts = output.routed_experts  # for router replay; each reply's cover all tokens so far
        return _Tokens(merged.token_ids, mask, logprobs), list(output.token_ids)

    def _text_of(self, written: list[int]) -> str:
        """Some models mark a call with a special token, so only the one that ends the reply is dropped."""
        is_ended = bool(written) and written[-1] in self.tokenizer.all_special_ids
        return str(self.tokenizer.decode(written[:-1] if is_ended else written))


async def _calls_in(written: list[int], parser: Any, tools: list[dict[str, Any]]) -> list[ToolCall]:
    schemas = [OpenAIFunctionToolSchema.model_validate(tool) for tool in tools]
    with contextlib.suppress(Exception):  # no text of the policy's may stop the job
        _, calls = await parser.extract_tool_calls(written, schemas) if tools else ("", [])
        return [ToolCall(call.name, parse_arguments(call.arguments)) for call in calls[:MOST_CALLS]]
    return []


async def _stop_the_job(error: Exception) -> None:
    """The v1 trainer logs a rollout's error and trains on the others. But it stops at a prompt of unknown status."""
    import transfer_queue

    tag = {"is_prompt": True, "global_steps": 0, "status": f"bird-interact stops the job: {error!r}"}
    await transfer_queue.async_kv_put(key=uuid.uuid4().hex, partition_id="train", tag=tag)


def _as_reply(action: Action, seen: Observation) -> dict[str, Any]:
    """gpt-oss and Gemma 4 are told which tool answers."""
    speaker = {"role": "tool", "name": action.name} if isinstance(action, ToolCall) else {"role": "user"}
    return speaker | {"content": seen.text}


def _as_request(call: ToolCall) -> dict[str, Any]:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}  # chat templates take nothing else
    return {"type": "function", "function": {"name": call.name, "arguments": arguments}}
