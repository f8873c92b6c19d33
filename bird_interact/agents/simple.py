"""`simple`: a tool-calling loop around one model."""

from typing import Any

from bird_interact.core.errors import AgentUnavailableError, ContextOverflowError, ModelError
from bird_interact.core.ports import AgentSession, Model, Seat
from bird_interact.llm.wire import parse_arguments


class SimpleAgent:
    def __init__(self, model: Model) -> None:
        self._model = model

    def session(self, seat: Seat) -> AgentSession:
        return _Session(self._model, seat)

    async def close(self) -> None:
        await self._model.close()


class _Session:
    def __init__(self, model: Model, seat: Seat) -> None:
        self._model, self._seat = model, seat
        self._messages: list[dict[str, Any]] = []

    async def start(self) -> None:
        """There is nothing to set up."""

    async def turn(self, message: str) -> str:
        seat = self._seat
        self._messages.append({"role": "user", "content": message})
        while not seat.is_over():
            try:
                completion = await self._model.complete(self._messages, seat.tools)
            except ModelError as error:
                # Filling its context is the agent's own doing, unless not even the first message fits.
                if isinstance(error, ContextOverflowError) and len(self._messages) > 1:
                    seat.report.observations = {"stopped": "context_overflow", "message": str(error)}
                    return ""
                raise AgentUnavailableError(f"the agent's model failed: {error}") from error
            seat.report.usage += completion.usage
            self._messages.append(completion.message)
            if not completion.tool_calls:
                return completion.text
            if not seat.tools:  # it was offered none, so the call stays unanswered and only its words count
                self._messages[-1] = {"role": "assistant", "content": completion.text}
                return completion.text
            for call in completion.tool_calls:
                if seat.is_over():
                    break
                observation = await seat.call_tool(call.name, parse_arguments(call.arguments))
                self._messages.append({"role": "tool", "tool_call_id": call.id, "content": observation.text})
        return ""

    async def close(self) -> None:
        """There is nothing to free."""
