"""The conversation between an agent and an episode. `run` and `serve` both play through here."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from bird_interact.core.actions import Message, Observation, ToolCall
from bird_interact.core.clocks import CLOCKS
from bird_interact.core.errors import (
    AgentUnavailableError,
    ContextOverflowError,
    InfrastructureError,
    MaxTokensError,
    ModelError,
    ModelSetupError,
    ModelStoppedError,
    TurnTimeoutError,
    describe_invalid,
)
from bird_interact.core.ports import Agent, AgentSession, Seat
from bird_interact.core.record import AgentReport, Record, StopReason
from bird_interact.core.settings import Settings
from bird_interact.core.text import storable
from bird_interact.episodes.episode import Episode
from bird_interact.episodes.time_limits import TimeLimit
from bird_interact.plugins import contained, describe_crash

PlayEpisode = Callable[[Episode, Agent, Seat, Settings], Awaitable[Record]]  # as `play`

log = logging.getLogger(__name__)

_CLOSE_SECONDS = 30
_NO_REPORT = AgentReport()
_FIRST_PROMPT_CURE = (
    "serve the model with a longer context (vLLM: --max-model-len; llama.cpp: --ctx-size), lower --max-tokens, "
    "or use --mode a, whose first prompt is short"
)


def direct_seat(episode: Episode, task_id: str, repeat: int, settings: Settings) -> Seat:
    """A seat whose tool calls go straight to the episode."""

    async def call_tool(name: str, arguments: Any) -> Observation:
        return await episode.step(ToolCall(name, arguments))

    return Seat(
        task_id,
        repeat,
        settings.mode,
        call_tool,
        lambda: episode.done,
        episode.tools,
        rollout_id=uuid.uuid4().hex,
        request=episode.request,
    )


async def play(episode: Episode, agent: Agent, seat: Seat, settings: Settings) -> Record:
    if episode.done:
        return await episode.finish()
    session: AgentSession | None = None
    stage = "seed"
    stop_reason: StopReason | None = None
    async with episode:
        outer_clocks = CLOCKS.set(episode.clocks)
        try:
            with contained():
                session = agent.session(seat)
                async with _turn_limit(episode, settings):
                    await session.start()
                episode.faults.strike("seed")
                stage = "agent_turn"
                stop_reason = await _converse(episode, session, seat, settings)
        except ModelError as error:
            stop_reason = _settle_model_error(episode, seat, error, stage)
        except InfrastructureError as error:
            episode.fail(error, stage)
        except Exception as error:  # an agent's crash must not end the other episodes
            log.debug("the agent crashed in task %s", seat.task_id, exc_info=True)
            episode.fail(AgentUnavailableError(f"the agent crashed: {describe_crash(error)}"), stage)
        finally:
            CLOCKS.reset(outer_clocks)
            if stop_reason:
                episode.stop_after_this_step(stop_reason)
            if session:
                await _close(episode, session)
        return await episode.finish(storable_report(seat.report))


def _settle_model_error(episode: Episode, seat: Seat, error: ModelError, stage: str) -> StopReason | None:
    """The stop reason if the agent's model brought this on itself. Otherwise the episode fails."""
    if isinstance(error, ContextOverflowError) and not episode.has_begun:
        error = ModelSetupError(f"the first prompt does not fit: {error}", _FIRST_PROMPT_CURE)
    if isinstance(error, MaxTokensError) and episode.has_begun:  # from an agent whose requests we do not see
        error = ContextOverflowError(error.problem)
    if isinstance(error, ModelStoppedError):
        seat.report.observations = seat.report.observations or {"stopped": error.stop_reason, "message": str(error)}
        return error.stop_reason
    is_setup_error = isinstance(error, ModelSetupError)
    episode.fail(AgentUnavailableError(f"the agent's model failed: {error}", is_setup_error=is_setup_error), stage)
    return None


def storable_report(report: AgentReport) -> AgentReport:
    """The report is the agent's to fill in, and may hold anything. What a record cannot hold is left out."""
    if report == _NO_REPORT:
        return AgentReport()
    fields = {}
    for name, value in report:
        plain = (
            [item.model_dump() if isinstance(item, BaseModel) else item for item in value]
            if isinstance(value, list)
            else value
        )
        try:
            checked = AgentReport.model_validate({name: plain if isinstance(value, BaseModel) else storable(plain)})
            fields[name] = getattr(checked, name)
        except ValidationError as error:
            log.warning("the agent's report is left out of the record in part: %s", describe_invalid(error))
    return AgentReport(**fields)


@contextlib.asynccontextmanager
async def _turn_limit(episode: Episode, settings: Settings) -> AsyncIterator[None]:
    """The clock stops while our tools work. Otherwise slow SQL would turn a zero into an episode without a reward."""
    limit = TimeLimit(settings.turn_timeout_seconds)
    try:
        async with limit.running(episode.clocks):
            episode.on_work = limit.hold
            if episode.is_at_work:
                limit.hold(True)
            try:
                yield
            finally:
                episode.on_work = None
    except TimeoutError:
        if limit.is_up:
            raise TurnTimeoutError("the agent did not answer within turn_timeout_seconds") from None
        raise


async def _converse(episode: Episode, session: AgentSession, seat: Seat, settings: Settings) -> StopReason | None:
    message, limit = episode.opening, TimeLimit(settings.interaction_timeout_seconds)
    try:
        async with limit.running(episode.clocks):
            episode.on_overrun = limit.end_now
            while not episode.done:
                async with _turn_limit(episode, settings):
                    episode.faults.strike("turn")
                    reply = await session.turn(message)
                    episode.faults.strike("reply")
                if not isinstance(reply, str):
                    raise TypeError(f"a turn must return text, not {type(reply).__name__}")
                seat.replies.append(await episode.step(Message(reply)))
                message = seat.replies[-1].text
    except TimeoutError:
        if not limit.is_up:
            raise
        return "interaction_timeout"
    finally:
        episode.on_overrun = None
    return None


async def _close(episode: Episode, session: AgentSession) -> None:
    try:
        async with asyncio.timeout(_CLOSE_SECONDS):
            with contained():
                await session.close()
        episode.faults.strike("close")
    except Exception as error:  # the verdicts stand, whatever becomes of the agent
        log.warning("could not close an agent's session: %r", error)
