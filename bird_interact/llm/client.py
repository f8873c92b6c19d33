"""A model behind Chat Completions or Responses."""

import asyncio
import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import openai

from bird_interact.core.clocks import CLOCKS, clocks_stopped
from bird_interact.core.errors import (
    ContextOverflowError,
    InputError,
    MaxTokensError,
    ModelError,
    ModelOutageError,
    RateLimitError,
)
from bird_interact.core.ports import Completion
from bird_interact.core.settings import ModelSettings
from bird_interact.core.text import shorten, storable
from bird_interact.llm import classify, formats
from bird_interact.llm.adapt import Adaptations
from bird_interact.llm.back_off import back_off
from bird_interact.llm.classify import History, Json
from bird_interact.llm.rate_limits import RateLimiter, named_delay
from bird_interact.llm.streams import LONGEST_REPLY, read_stream

_RECORDED = ("temperature", "seed", "max_tokens", "max_completion_tokens", "max_output_tokens")
_SHORTEST_REAL_KEY = 8
_GATEWAY_TIMEOUTS = (504, 524)
_LONGEST_NAMED_PAUSE_SECONDS = 60


class _Request(NamedTuple):
    is_chat: bool
    body: Json
    changes: list[str]


def resolve_key(settings: ModelSettings) -> str:
    key = settings.api_key.get_secret_value() if settings.api_key else os.environ.get(settings.api_key_env, "")
    if not key.strip() and not (settings.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise InputError(f"model {settings.name}: set {settings.api_key_env}, or give your own server with --base-url")
    if not (key.isascii() and key.strip().isprintable()):
        raise InputError(f"model {settings.name}: the API key holds characters that no key has; set it again")
    return key.strip() or "no-key"  # local servers need none, but the client insists


def http_refusal(status: int, headers: Mapping[str, str], body: str, history: History) -> ModelError:
    seconds = named_delay(headers, body)
    error = classify.refusal(status, classify.provider_message(body), history, names_delay=seconds is not None)
    if isinstance(error, ModelOutageError):
        error.seconds = seconds
    return error


def _names_limit(error: ModelError, limit: int) -> bool:
    """Whether the prompt may fit, and only the prompt with `limit` more tokens does not."""
    return re.search(rf"\b{limit}\b|{classify.LIMIT_NAME}", error.problem) is not None


@contextlib.contextmanager
def _free_if_it_fails() -> Iterator[None]:
    """Or an endpoint that is down would run the agent's time out, and so be scored."""
    began = time.monotonic()
    try:
        yield
    except Exception:
        for clock in CLOCKS.get():
            clock.give_back(time.monotonic() - began)
        raise


class _TimeoutError(ModelOutageError):
    pass


class OpenAIModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._key = resolve_key(settings)
        self._adaptations = Adaptations()
        self._client = openai.AsyncOpenAI(
            api_key=self._key, base_url=settings.base_url, timeout=settings.timeout_seconds, max_retries=0
        )
        self._limiter = RateLimiter(str(self._client.base_url), self._key, settings.rate_limit_seconds)

    async def complete(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        max_tokens: int | None = None,
        *,
        repeat: int = 0,
        tokens_so_far: int = 0,
    ) -> Completion:
        history, limit = History.of(messages, tokens_so_far), self._settings.max_tokens or max_tokens
        try:
            try:
                return await self._retried(partial(self._request, messages, tools, limit, repeat), history)
            except (MaxTokensError, ContextOverflowError) as error:
                # The caller's limit is only a suggestion. The user's is moot once less room than that is left.
                is_binding = self._settings.max_tokens and not history.replied
                if is_binding or not limit or not (isinstance(error, MaxTokensError) or _names_limit(error, limit)):
                    raise
                return await self._retried(partial(self._request, messages, tools, None, repeat), history)
        except ModelError as error:
            error.problem = self._describe(error.problem)
            raise

    def _request(self, messages: Sequence[Json], tools: Sequence[Json], limit: int | None, repeat: int) -> _Request:
        """As the endpoint is now known to take it."""
        settings = self._settings
        is_chat = settings.api == "chat" and not self._adaptations.needs_responses
        seed = None if settings.seed is None else settings.seed + repeat  # or every repeat would be the same
        body: Json = {"model": settings.name, "temperature": settings.temperature, "seed": seed}
        if is_chat:
            body |= {"messages": list(messages), "tools": formats.chat_tools(tools) or None, "max_tokens": limit}
        else:
            body |= {"input": formats.as_items(messages), "tools": list(tools) or None, "max_output_tokens": limit}
        body |= settings.extra_body
        return _Request(is_chat, *self._adaptations.apply({k: v for k, v in body.items() if v is not None}))

    async def _retried(self, build: Callable[[], _Request], history: History) -> Completion:
        retries = 0
        while True:
            try:
                return await self._limiter.send(partial(self._adapted, build, history))
            except ModelOutageError as error:
                if retries == self._settings.retries or isinstance(error, RateLimitError):  # that has been waited for
                    raise
                is_soon = error.seconds and error.seconds <= _LONGEST_NAMED_PAUSE_SECONDS
                with clocks_stopped():
                    await (asyncio.sleep(error.seconds or 0) if is_soon else back_off(retries))
                retries += 1

    async def _adapted(self, build: Callable[[], _Request], history: History) -> Completion:
        """A failure from which we learn to ask otherwise costs no retry."""
        while True:
            request, known = build(), self._adaptations.known
            try:
                with _free_if_it_fails():
                    return await self._once(request, history)
            except _TimeoutError:
                self._adaptations.needs_stream = True
                if self._adaptations.known == known:
                    raise
            except openai.APIStatusError as error:
                message = classify.provider_message(error.response.text)
                problem = http_refusal(error.status_code, error.response.headers, error.response.text, history)
                self._adaptations.needs_stream |= error.status_code in _GATEWAY_TIMEOUTS
                if isinstance(problem, MaxTokensError | RateLimitError):
                    raise problem from None
                self._adaptations.learn(request.body, message, is_our_fault=error.status_code < 500)
                if self._adaptations.known == known:
                    raise problem from None

    async def _once(self, request: _Request, history: History) -> Completion:
        read = formats.chat_completion if request.is_chat else formats.responses_completion
        reply: Any = None
        try:
            reply = await (self._streamed(request) if request.body.get("stream") else self._in_one_piece(request))
            completion = read(storable(reply), history)
        except RateLimitError as error:
            error.seconds = named_delay({}, json.dumps(reply))
            raise
        except json.JSONDecodeError as error:
            raise ModelOutageError(f"not a completion: {error.doc}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelOutageError(f"not a completion: {reply}") from None
        except (TimeoutError, openai.APITimeoutError):
            raise _TimeoutError(f"silent for {self._settings.timeout_seconds:g} s (timeout_seconds)") from None
        except (openai.APIStatusError, ModelError):
            raise
        except Exception as error:  # a stream that breaks raises the errors of whichever HTTP library `openai` uses
            raise ModelOutageError(f"{error or type(error).__name__} {error.__cause__ or ''}") from None
        classify.check_reply(completion)
        completion.reply.sent = {name: request.body[name] for name in _RECORDED if name in request.body}
        completion.reply.adapted = request.changes
        return completion

    async def _in_one_piece(self, request: _Request) -> Any:
        path = "/chat/completions" if request.is_chat else "/responses"
        async with asyncio.timeout(LONGEST_REPLY * self._settings.timeout_seconds):  # gateways send spaces meanwhile
            # Plain JSON in and out: compatible servers stray from the typed models in many small ways.
            return json.loads(await self._client.post(path, body=request.body, cast_to=bytes))

    async def _streamed(self, request: _Request) -> Any:
        client, body = self._client.with_streaming_response, request.body
        response: Any = (
            client.chat.completions.create(model="", messages=[], extra_body=body)
            if request.is_chat
            else client.responses.create(extra_body=body)
        )
        async with response as opened:
            return await read_stream(opened.iter_bytes(), self._settings.timeout_seconds)

    def _describe(self, problem: str) -> str:
        url = self._client.base_url
        where = f"{url.scheme}://{url.netloc.decode()}{url.path}"
        # A placeholder such as "x" is also a part of words.
        key = re.escape(self._key) if len(self._key) >= _SHORTEST_REAL_KEY else rf"(?<!\w){re.escape(self._key)}(?!\w)"
        return f"{self._settings.name} at {where}: {shorten(re.sub(key, '[key]', problem).strip(), 600)}"

    async def close(self) -> None:
        await self._client.close()
