"""A model behind Chat Completions or Responses. The `openai` client does the retries, with backoff."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import openai

from bird_interact.core.errors import ContextOverflowError, InputError, ModelError
from bird_interact.core.ports import Completion
from bird_interact.core.settings import ModelSettings
from bird_interact.core.text import shorten, storable
from bird_interact.llm import wire

_OVERFLOW = re.compile(r"context[ _](length|window|size)|maximum (model|context) len|prompt is too long", re.I)


def is_overflow(message: str) -> bool:
    return _OVERFLOW.search(message) is not None


def resolve_key(settings: ModelSettings) -> str:
    key = settings.api_key.get_secret_value() if settings.api_key else os.environ.get(settings.api_key_env, "")
    if not key.strip() and not (settings.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise InputError(f"model {settings.name}: set {settings.api_key_env}, or give your own server with --base-url")
    if not (key.isascii() and key.strip().isprintable()):
        raise InputError(f"model {settings.name}: the API key holds characters that no key has; set it again")
    return key.strip() or "no-key"  # local servers need none, but the client insists


class OpenAIModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._key = resolve_key(settings)
        self._client = openai.AsyncOpenAI(
            api_key=self._key,
            base_url=settings.base_url,
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
        )

    async def complete(
        self, messages: Sequence[dict[str, Any]], tools: Sequence[dict[str, Any]] = (), max_tokens: int | None = None
    ) -> Completion:
        settings = self._settings
        chat = settings.api == "chat"
        build = wire.chat_request if chat else wire.responses_request
        body = {"model": settings.name, "temperature": settings.temperature}
        body |= build(messages, tools, settings.max_tokens or max_tokens) | settings.extra_body
        try:
            # Plain JSON in and out: compatible servers stray from the typed models in many small ways.
            reply = await self._client.post(
                "/chat/completions" if chat else "/responses",
                body={name: value for name, value in body.items() if value is not None},
                cast_to=bytes,
            )
        except openai.APIStatusError as error:
            overflow = error.status_code in (400, 413) and is_overflow(error.message)
            message = self._describe(f"HTTP {error.status_code}: {error.message}")
            raise (ContextOverflowError if overflow else ModelError)(message) from None
        except openai.OpenAIError as error:
            raise ModelError(self._describe(f"{error} {error.__cause__ or ''}")) from None
        try:
            return (wire.chat_completion if chat else wire.responses_completion)(storable(json.loads(reply)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelError(self._describe(f"not a completion: {reply.decode(errors='replace')}")) from None

    def _describe(self, problem: str) -> str:
        url = self._client.base_url
        where = f"{url.scheme}://{url.netloc.decode()}{url.path}"
        return f"{self._settings.name} at {where}: {shorten(problem.replace(self._key, '[key]').strip(), 500)}"

    async def close(self) -> None:
        await self._client.close()
