"""A local model as an agent. Episodes that wait at the same moment are answered in one batch."""

import asyncio

import torch

from bird_interact import Message, ToolCall, parse_tool_calls

GATHERING_SECONDS = 0.5


def as_said(reply, calls):
    """A reply in the form that chat templates take."""
    requests = [{"type": "function", "function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    return (
        {"role": "assistant", "content": "", "tool_calls": requests}
        if calls
        else {"role": "assistant", "content": reply}
    )


class Policy:
    def __init__(self, model, tokenizer, reply_tokens):
        self.model, self.tokenizer, self.reply_tokens = model.eval(), tokenizer, reply_tokens
        self.waiting = []
        self.one_batch_at_a_time = asyncio.Lock()

    async def play(self, episode):
        messages = episode.report.messages
        messages.append({"role": "user", "content": episode.opening})
        tools = [{"type": "function", "function": tool} for tool in episode.tools]
        while not episode.done:
            prompt = self.tokenizer.apply_chat_template(
                messages, tools=tools, add_generation_prompt=True, tokenize=False
            )
            reply = await self.complete(prompt)
            calls = parse_tool_calls(reply)
            messages.append(as_said(reply, calls))
            for action in calls or [Message(reply)]:
                observation = await episode.step(action)
                if isinstance(action, ToolCall):
                    messages.append({"role": "tool", "content": observation.text})

    async def complete(self, prompt):
        request = {"prompt": prompt}
        self.waiting.append(request)
        async with self.one_batch_at_a_time:
            if "reply" not in request:
                await asyncio.sleep(GATHERING_SECONDS)
                batch, self.waiting = self.waiting, []
                replies = await asyncio.to_thread(self.generate, [item["prompt"] for item in batch])
                for item, reply in zip(batch, replies, strict=True):
                    item["reply"] = reply
        return request["reply"]

    @torch.inference_mode()
    def generate(self, prompts):
        inputs = self.tokenizer(
            prompts, return_tensors="pt", padding=True, padding_side="left", add_special_tokens=False
        )
        outputs = self.model.generate(
            **inputs.to(self.model.device), max_new_tokens=self.reply_tokens, do_sample=False, use_cache=True
        )
        return self.tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
