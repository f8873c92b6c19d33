"""The conversation between an agent and an episode. `run` and `serve` both play through here."""

import asyncio
import logging
import uuid
from typing import Any

from bird_interact.core.actions import FUNCTION_TOOLS, Message, Observation, ToolCall
from bird_interact.core.errors import (
    AgentUnavailableError,
    ContextOverflowError,
    InfrastructureError,
    ModelError,
    ModelSetupError,
    ModelStoppedError,
    TurnTimeoutError,
)
from bird_interact.core.ports import Agent, AgentSession, Seat
from bird_interact.core.record import Record
from bird_interact.core.settings import Settings
from bird_interact.episodes.episode import Episode
from bird_interact.episodes.state import StopReason

log = logging.getLogger(__name__)

_CLOSE_SECONDS = 30
_FIRST_PROMPT_CURE = (
    "serve the model with a longer context (vLLM: --max-model-len; llama.cpp: --ctx-size), lower --max-tokens, "
    "or use --mode a, whose first prompt is short"
)


def direct_seat(episode: Episode, task_id: str, repeat: int, settings: Settings) -> Seat:
    """A seat whose tool calls go straight to the episode."""

    async def call_tool(name: str, arguments: Any) -> Observation:
        return await episode.step(ToolCall(name, arguments))

    tools = list(FUNCTION_TOOLS) if settings.mode == "a" else []
    return Seat(
        task_id,
        repeat,
        settings.mode,
        call_tool,
        lambda: episode.done,
        tools,
        rollout_id=uuid.uuid4().hex,
        request=episode.request,
    )


async def play(episode: Episode, agent: Agent, seat: Seat, settings: Settings) -> Record:
    if episode.done:
        return await episode.finish()
    session = agent.session(seat)
    stage = "seed"
    stop_reason: StopReason | None = None
    async with episode:
        try:
            async with _turn_limit(settings):
                await session.start()
            episode.faults.strike("seed")
            stage = "agent_turn"
            stop_reason = await _converse(episode, session, settings)
        except TimeoutError:
            episode.fail(TurnTimeoutError("the agent did not answer within turn_timeout_seconds"), stage)
        except ModelError as error:
            stop_reason = _settle_model_error(episode, seat, error, stage)
        except InfrastructureError as error:
            episode.fail(error, stage)
        except Exception as error:  # an agent's crash must not end the other episodes
            log.exception("the agent crashed in task %s", seat.task_id)
            episode.fail(AgentUnavailableError(f"the agent crashed: {error!r}"), stage)
        finally:
            if stop_reason:
                episode.stop_after_this_step(stop_reason)
            await _close(episode, session)
        return await episode.finish(seat.report)


def _settle_model_error(episode: Episode, seat: Seat, error: ModelError, stage: str) -> StopReason | None:
    """The stop reason if the agent's model brought this on itself. Otherwise the episode fails."""
    if isinstance(error, ContextOverflowError) and not episode.has_begun:
        error = ModelSetupError(f"the first prompt does not fit: {error}", _FIRST_PROMPT_CURE)
    if isinstance(error, ModelStoppedError):
        seat.report.observations = seat.report.observations or {"stopped": error.stop_reason, "message": str(error)}
        return error.stop_reason
    is_setup_error = isinstance(error, ModelSetupError)
    episode.fail(AgentUnavailableError(f"the agent's model failed: {error}", is_setup_error=is_setup_error), stage)
    return None


def _turn_limit(settings: Settings) -> asyncio.Timeout:
    return asyncio.timeout(settings.turn_timeout_seconds)


async def _converse(episode: Episode, session: AgentSession, settings: Settings) -> StopReason | None:
    message = episode.opening
    try:
        async with asyncio.timeout(settings.interaction_timeout_seconds) as interaction:
            episode.on_overrun = lambda: None if interaction.expired() else interaction.reschedule(0)
            while not episode.done:
                async with _turn_limit(settings):
                    episode.faults.strike("turn")
                    reply = await session.turn(message)
                    episode.faults.strike("reply")
                message = (await episode.step(Message(reply))).text
    except TimeoutError:
        if not interaction.expired():
            raise
        return "interaction_timeout"
    finally:
        episode.on_overrun = None
    return None


async def _close(episode: Episode, session: AgentSession) -> None:
    try:
        async with asyncio.timeout(_CLOSE_SECONDS):
            await session.close()
        episode.faults.strike("close")
    except Exception as error:  # the verdicts stand, whatever becomes of the agent
        log.warning("could not close an agent's session: %r", error)
