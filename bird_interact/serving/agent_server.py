"""A built-in agent behind the agent-session protocol, so that an environment server can use it from elsewhere."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from aiohttp import web
from pydantic import BaseModel, Field

from bird_interact.agents.registry import KNOW_SOLUTIONS, load_agent, routed
from bird_interact.core.actions import Observation
from bird_interact.core.errors import InputError, ModelError, ModelSetupError, ModelStoppedError
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.protocol import CONTINUES_HEADER, REPEAT_HEADER, REQUEST_HEADER
from bird_interact.core.record import Usage
from bird_interact.core.replies import without_thinking
from bird_interact.core.settings import DataPaths, Settings
from bird_interact.datasets.tasks import load_tasks
from bird_interact.episodes.turns import storable_report
from bird_interact.llm.classify import FINISH_REASONS, SETUP_CODE
from bird_interact.llm.formats import as_items, message_item, text_of
from bird_interact.plugins import contained, describe_crash
from bird_interact.prompts import Prompts
from bird_interact.serving import http
from bird_interact.serving.bodies import EpisodeId, Strict, TaskId
from bird_interact.serving.rollouts import response_body
from bird_interact.serving.settings import ServerSettings

_COOKIE = "agent_session"


class _DirectGrant(Strict):
    kind: Literal["direct_http"]
    name: str
    required: bool
    base_url: str
    cookies: dict[str, str] = {}
    headers: dict[str, str] = {}


class _McpConnection(Strict):
    transport: Literal["streamable_http"] = "streamable_http"
    url: str
    headers: dict[str, str] = {}


class _McpGrant(Strict):
    kind: Literal["mcp"]
    name: str
    required: bool
    connection: _McpConnection


class _Close(Strict):
    agent_session_id: str = Field(min_length=1)
    episode_id: EpisodeId


class _Seed(_Close):
    task_id: TaskId
    tool_accesses: tuple[Annotated[_DirectGrant | _McpGrant, Field(discriminator="kind")], ...] = ()
    sandbox_access: None = None


class _Turn(BaseModel):
    input: str | list[dict[str, Any]]
    tools: list[dict[str, Any]] | None = None


@dataclass
class _Hosted:
    seed: _Seed
    seat: Seat
    session: AgentSession
    cookie: str = field(default_factory=secrets.token_urlsafe)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    turn: asyncio.Task[Any] | None = None
    began: float = field(default_factory=time.monotonic)


async def _no_tools(name: str, arguments: Any) -> Observation:
    return Observation(Prompts().render("no_tools"), is_error=True)


def _turn_items(logged: list[dict[str, Any]], reply: str, has_ended: bool) -> list[dict[str, Any]]:
    """What the agent's model did in a turn, if that ends in the agent's reply. Otherwise the reply alone."""
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # an agent may log what it likes
        own = [message for message in logged if message["role"] in ("assistant", "tool")]
        last_words = without_thinking(text_of(own[-1]["content"])) if own[-1]["role"] == "assistant" else ""
        if has_ended or last_words == reply:
            return as_items(own)
    return [message_item(reply)]


def _ending(error: ModelError) -> dict[str, Any]:
    """The fields of a response from which its reader draws the same conclusion as we did."""
    if isinstance(error, ModelStoppedError):
        return {"status": "incomplete", "incomplete_details": {"reason": FINISH_REASONS[error.stop_reason]}}
    if isinstance(error, ModelSetupError):
        raise http.Refusal(502, f"{error} ({SETUP_CODE})")
    raise http.Refusal(502, str(error))


class AgentServerSettings(Settings, DataPaths, ServerSettings):
    agent: str = "simple"
    port: int = Field(8081, ge=0, le=65_535)


class AgentServer:
    def __init__(self, settings: AgentServerSettings) -> None:
        if settings.workers > 1:
            raise InputError("an agent server keeps its sessions in one process; drop --workers")
        if settings.agent in KNOW_SOLUTIONS and not settings.tasks:
            raise InputError(f"the {settings.agent} needs the solutions; give --tasks")
        tasks = load_tasks(settings.tasks, settings.gold, split=settings.split) if settings.tasks else []
        self._agent = routed(settings.agent, load_agent(settings.agent, tasks, settings))
        self._settings = settings
        self._by_id: dict[str, _Hosted] = {}
        self._by_cookie: dict[str, _Hosted] = {}

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        app = http.application(self._settings)
        app.router.add_get("/health", self._health)
        app.router.add_post("/v1/agent_sessions", self._seed)
        app.router.add_post("/v1/agent_sessions/close", self._close)
        app.router.add_post("/{prefix:(ng-rollout/.+/)?}v1/responses", self._turn)
        listener, url = http.bind(self._settings)
        try:
            async with http.listening(app, listener):
                yield url
        finally:
            await asyncio.gather(*map(self._end, list(self._by_id.values())))
            await self._agent.close()

    async def _health(self, _: web.Request) -> web.Response:
        return http.json_reply({"status": "ok", "sessions": len(self._by_id)})

    async def _seed(self, request: web.Request) -> web.Response:
        http.require_key(request, self._settings)
        seed = await http.read_body(request, _Seed)
        oldest = next(iter(self._by_id.values()), None)
        if oldest and time.monotonic() - oldest.began > self._settings.default_episode_timeout_seconds:
            await self._end(oldest)  # its environment server has died without closing it
        hosted = self._by_id.get(seed.agent_session_id) or await self._host(seed, request.headers)
        if hosted.seed != seed:
            raise http.Refusal(409, "that agent_session_id belongs to another episode")
        reply = http.json_reply({"agent_session_id": seed.agent_session_id})
        reply.headers[CONTINUES_HEADER] = "true"
        reply.set_cookie(_COOKIE, hosted.cookie)
        return reply

    async def _host(self, seed: _Seed, headers: Mapping[str, str]) -> _Hosted:
        grants = [grant.model_dump() for grant in seed.tool_accesses]
        mode: Literal["a", "c"] = "a" if grants else "c"
        repeat = headers.get(REPEAT_HEADER, "")[:9]
        seat = Seat(
            seed.task_id.task_id, int(repeat) if repeat.isdecimal() else 0, mode, _no_tools, lambda: False, [], grants,
            request=unquote(headers.get(REQUEST_HEADER, "")), **seed.episode_id.model_dump(),
        )  # fmt: skip
        hosted = None
        try:
            with contained():
                hosted = _Hosted(seed, seat, self._agent.session(seat))
                self._by_id[seed.agent_session_id] = self._by_cookie[hosted.cookie] = hosted
                await hosted.session.start()
        except Exception as error:
            if hosted:
                await self._end(hosted)
            raise http.Refusal(502, describe_crash(error)) from None
        return hosted

    async def _turn(self, request: web.Request) -> web.Response:
        http.require_key(request, self._settings)
        body = await http.read_body(request, _Turn)
        if not (hosted := self._by_cookie.get(request.cookies.get(_COOKIE, ""))):
            raise http.Refusal(409, "no such session; seed one at /v1/agent_sessions and send its cookie")
        said = [body.input] if isinstance(body.input, str) else [
            text_of(item.get("content")) for item in body.input if item.get("role") == "user"
        ]  # fmt: skip
        if not said:
            raise http.Refusal(422, "input: holds no message from the user")
        async with hosted.lock:
            seat, before = hosted.seat, storable_report(hosted.seat.report).usage
            seat.tools[:] = body.tools or seat.tools
            report, hosted.turn = seat.report, asyncio.current_task()
            start, reply, ending = len(report.messages), "", {}
            try:
                with contained():
                    reply = await hosted.session.turn(said[-1])
            except ModelError as error:
                ending = _ending(error)
            except Exception as error:
                raise http.Refusal(502, describe_crash(error)) from None
            finally:
                hosted.turn = None
        report = storable_report(report)
        used = Usage(**{name: count - getattr(before, name) for name, count in report.usage})
        output = _turn_items(report.messages[start:], reply, has_ended=bool(ending))
        model = report.replies[-1].model if report.replies else ""
        return http.json_reply(response_body(output, used, model) | ending)

    async def _close(self, request: web.Request) -> web.Response:
        http.require_key(request, self._settings)
        body = await http.read_body(request, _Close)
        if hosted := self._by_id.get(body.agent_session_id):
            if hosted.seed.episode_id != body.episode_id:
                raise http.Refusal(409, "that agent_session_id belongs to another episode")
            await asyncio.shield(self._end(hosted))
        observations = hosted and hosted.seat.report.observations
        return http.json_reply({"agent_session_id": body.agent_session_id, "agent_observations": observations})

    async def _end(self, hosted: _Hosted) -> None:
        if self._by_id.pop(hosted.seed.agent_session_id, None):
            del self._by_cookie[hosted.cookie]
            if hosted.turn:
                hosted.turn.cancel()
            async with hosted.lock:
                with contextlib.suppress(Exception), contained():  # the verdicts stand
                    await hosted.session.close()
