"""A model behind Chat Completions or Responses."""

import asyncio
import json
import os
import random
import re
from collections.abc import Sequence
from typing import Any

import openai

from bird_interact.core.errors import ContextOverflowError, InputError, MaxTokensError, ModelError, ModelOutageError
from bird_interact.core.ports import Completion
from bird_interact.core.settings import ModelSettings
from bird_interact.core.text import shorten, storable
from bird_interact.llm import classify, formats
from bird_interact.llm.adapt import Adaptations
from bird_interact.llm.classify import History, Json

_RECORDED = ("temperature", "seed", "max_tokens", "max_completion_tokens", "max_output_tokens")
_SHORTEST_REAL_KEY = 8
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8


def resolve_key(settings: ModelSettings) -> str:
    key = settings.api_key.get_secret_value() if settings.api_key else os.environ.get(settings.api_key_env, "")
    if not key.strip() and not (settings.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise InputError(f"model {settings.name}: set {settings.api_key_env}, or give your own server with --base-url")
    if not (key.isascii() and key.strip().isprintable()):
        raise InputError(f"model {settings.name}: the API key holds characters that no key has; set it again")
    return key.strip() or "no-key"  # local servers need none, but the client insists


async def back_off(retries_so_far: int) -> None:
    pause = min(_FIRST_PAUSE_SECONDS * 2**retries_so_far, _LONGEST_PAUSE_SECONDS)
    await asyncio.sleep(pause * random.uniform(0.75, 1))


def _names(error: ModelError, limit: int | None) -> bool:
    return isinstance(error, MaxTokensError) or str(limit) in re.findall(r"\d+", error.problem)


def _wants_room(error: ModelError, limit: int | None) -> bool:
    """Whether the prompt may fit, and only the prompt with `limit` more tokens does not."""
    return error.is_for_want_of_room if isinstance(error, MaxTokensError) else _names(error, limit)


class OpenAIModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._key = resolve_key(settings)
        self._adaptations = Adaptations()
        self._client = openai.AsyncOpenAI(
            api_key=self._key,
            base_url=settings.base_url,
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
        )

    async def complete(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        max_tokens: int | None = None,
        *,
        repeat: int = 0,
        tokens_so_far: int = 0,
    ) -> Completion:
        history, limit = History.of(messages, tokens_so_far), self._settings.max_tokens
        try:
            try:
                return await self._retried(self._request(messages, tools, limit or max_tokens, repeat), history)
            except (MaxTokensError, ContextOverflowError) as error:
                # The caller's limit is only a suggestion. The user's is moot once less room than that is left.
                is_moot = history.replied and _wants_room(error, limit)
                if not (is_moot if limit else max_tokens and _names(error, max_tokens)):
                    raise
                return await self._retried(self._request(messages, tools, None, repeat), history)
        except ModelError as error:
            error.problem = self._describe(error.problem)
            raise

    def _request(self, messages: Sequence[Json], tools: Sequence[Json], limit: int | None, repeat: int) -> Json:
        settings = self._settings
        build = formats.chat_request if settings.api == "chat" else formats.responses_request
        seed = None if settings.seed is None else settings.seed + repeat  # or every repeat would be the same
        body = {"model": settings.name, "temperature": settings.temperature, "seed": seed}
        body |= build(messages, tools, limit) | settings.extra_body
        return {name: value for name, value in body.items() if value is not None}

    async def _retried(self, request: Json, history: History) -> Completion:
        """The `openai` client retries HTTP errors. Faults that come as a success are retried here."""
        retries = 0
        while True:
            raw, sent, changes = await self._post(request, history)
            try:
                completion = self._read(raw, history)
            except ModelOutageError:
                if retries == self._settings.retries:
                    raise
                await back_off(retries)
                retries += 1
            else:
                completion.reply.sent = {name: sent[name] for name in _RECORDED if name in sent}
                completion.reply.adapted = changes
                return completion

    async def _post(self, request: Json, history: History) -> tuple[bytes, Json, list[str]]:
        path = "/chat/completions" if self._settings.api == "chat" else "/responses"
        while True:
            body, changes = self._adaptations.apply(request)
            try:
                # Plain JSON in and out: compatible servers stray from the typed models in many small ways.
                return await self._client.post(path, body=body, cast_to=bytes), body, changes
            except openai.APIStatusError as error:
                message = classify.provider_message(error.response.text)
                problem = classify.refusal(error.status_code, message, history)
                if not isinstance(problem, MaxTokensError):
                    self._adaptations.learn(body, message)
                if self._adaptations.apply(request)[0] == body:
                    raise problem from None
            except openai.OpenAIError as error:
                raise ModelOutageError(f"{error} {error.__cause__ or ''}") from None

    def _read(self, raw: bytes, history: History) -> Completion:
        read = formats.chat_completion if self._settings.api == "chat" else formats.responses_completion
        try:
            reply: Any = storable(json.loads(raw))
            completion = read(reply, history)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelOutageError(f"not a completion: {raw.decode(errors='replace')}") from None
        classify.check_reply(completion)
        return completion

    def _describe(self, problem: str) -> str:
        url = self._client.base_url
        where = f"{url.scheme}://{url.netloc.decode()}{url.path}"
        # A placeholder such as "x" is also a part of words.
        key = re.escape(self._key) if len(self._key) >= _SHORTEST_REAL_KEY else rf"(?<!\w){re.escape(self._key)}(?!\w)"
        return f"{self._settings.name} at {where}: {shorten(re.sub(key, '[key]', problem).strip(), 600)}"

    async def close(self) -> None:
        await self._client.close()
