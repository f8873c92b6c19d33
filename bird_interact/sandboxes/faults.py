"""Seeded faults, so that users can see how their pipelines take masks and failures."""

import random

from bird_interact.core.errors import AgentUnavailableError, InfrastructureError, SandboxError, UserSimulatorError
from bird_interact.core.settings import FaultSettings

# Where each kind can strike, and the latest occurrence at which it may.
_STAGES = {
    "sandbox": {"before_command": 3, "after_command": 3},
    "user_model": {"ask": 1},
    "agent": {"seed": 1, "turn": 1, "reply": 1, "close": 1},
}
_ERRORS: dict[str, type[InfrastructureError]] = {
    "sandbox": SandboxError,
    "user_model": UserSimulatorError,
    "agent": AgentUnavailableError,
}


class Faults:
    """At most one fault for one episode. A passing one strikes once; a lasting one strikes every retry too."""

    def __init__(self, settings: FaultSettings | None = None, identity: str = "") -> None:
        self.struck: list[str] = []
        self._kind = self._stage = ""
        if settings and settings.rate:
            chance = random.Random(f"{settings.seed}/{identity}")
            if chance.random() < settings.rate:
                self._kind = chance.choice(settings.kinds)
                self._stage, latest = chance.choice(list(_STAGES[self._kind].items()))
                self._countdown = chance.randint(1, latest)
                self._lasting = chance.random() < 0.5

    def strike(self, stage: str) -> None:
        if stage == self._stage:
            self._countdown -= 1
            if self._countdown == 0 or (self._countdown < 0 and self._lasting):
                self.struck.append(f"{self._kind}:{stage}")
                raise _ERRORS[self._kind](f"an injected {self._kind} fault at {stage}")
