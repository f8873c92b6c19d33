"""`gym:URL`: an agent that lives behind the agent-session protocol."""

import contextlib
import json
import uuid
from typing import Any

import aiohttp

from bird_interact.agents.web import WebClient
from bird_interact.core.errors import AgentIncompatibleError, AgentUnavailableError
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.settings import Settings
from bird_interact.core.text import shorten, storable
from bird_interact.core.wire import CONTINUES_HEADER, TOKEN_HEADER, capture_key
from bird_interact.llm.wire import text_of, usage_of

_MAX_REPLY_BYTES = 256 * 2**20  # replies can carry token ids and log-probabilities


class GymAgent:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url, self.settings, self.web = url, settings, WebClient()

    def session(self, seat: Seat) -> AgentSession:
        return _Session(self, seat)

    async def close(self) -> None:
        await self.web.close()


class _Session:
    def __init__(self, agent: GymAgent, seat: Seat) -> None:
        self._agent, self._seat = agent, seat
        self._cookies: dict[str, str] = {}
        self._identity = {
            "agent_session_id": uuid.uuid4().hex,
            "episode_id": {"rollout_id": seat.rollout_id, "attempt": seat.attempt},
        }
        key = agent.settings.agent_api_key
        self._headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        tokens = [grant.get("connection", grant)["headers"][TOKEN_HEADER] for grant in seat.grants]
        self._secrets = [secret.encode() for secret in tokens + ([key.get_secret_value()] if key else [])]
        seat.report.capture_key = capture_key(seat.rollout_id, seat.attempt)

    async def start(self) -> None:
        seat = self._seat
        task_id = {"taskset": seat.taskset, "task_id": seat.task_id}
        seed = {**self._identity, "task_id": task_id, "tool_accesses": seat.grants, "sandbox_access": None}
        _, continues = await self._post("/v1/agent_sessions", seed)
        if not continues and not self._agent.settings.resend_conversation:
            raise AgentIncompatibleError(
                f"the agent at {self._agent.url} does not say that it can continue a conversation "
                f"({CONTINUES_HEADER}); set resend_conversation to send it the whole conversation on each turn"
            )

    async def turn(self, message: str) -> str:
        seat, settings = self._seat, self._agent.settings
        seat.items.append({"type": "message", "role": "user", "content": message})
        body = {"input": seat.items if settings.resend_conversation else seat.items[-1:]}
        capture = "/training-token-capture" * settings.capture_token_ids
        path = f"/ng-rollout/{seat.report.capture_key}{capture}/v1/responses"
        reply, _ = await self._post(path, body | ({"tools": seat.tools} if seat.tools else {}))
        try:
            if reply.get("error") or reply.get("status") in ("failed", "cancelled"):
                raise ValueError(reply.get("error"))
            said: list[str] = []
            for item in reply["output"]:
                if item.get("type") == "message" and item.get("role", "assistant") == "assistant":
                    said.append(text_of(item["content"]))
                elif item.get("type") == "function_call":
                    said.clear()  # words on the way to a tool are not the reply
            seat.report.usage += usage_of(reply)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise AgentUnavailableError(f"the agent's reply is not a completed response: {error!r}") from None
        seat.items.extend(reply["output"])
        return "\n".join(said)

    async def close(self) -> None:
        with contextlib.suppress(AgentUnavailableError):  # the verdicts stand without its observations
            reply, _ = await self._post("/v1/agent_sessions/close", self._identity)
            self._seat.report.observations = reply.get("agent_observations")

    async def _post(self, path: str, body: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        url, raw = self._agent.url + path, bytearray()
        try:
            request = self._agent.web.session.post(
                url, json=body, cookies=self._cookies, headers=self._headers, allow_redirects=False
            )
            async with request as reply:
                async for chunk in reply.content.iter_any():
                    raw += chunk
                    if len(raw) > _MAX_REPLY_BYTES:
                        raise AgentUnavailableError(f"{url} sent more than {_MAX_REPLY_BYTES // 2**20} MB")
        except aiohttp.ClientError as error:
            raise AgentUnavailableError(f"cannot reach the agent at {url}: {type(error).__name__} {error}") from None
        self._cookies |= {name: morsel.value for name, morsel in reply.cookies.items()}
        for secret in self._secrets:  # servers echo what they were sent, and the echo would be recorded
            raw = raw.replace(secret, b"[secret]")
        with contextlib.suppress(ValueError, RecursionError):
            if reply.status == 200 and isinstance(content := json.loads(raw), dict):
                return storable(content), reply.headers.get(CONTINUES_HEADER) == "true"
        raise AgentUnavailableError(f"{url} answered HTTP {reply.status}: {shorten(raw.decode(errors='replace'), 500)}")
