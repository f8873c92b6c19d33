"""The bodies of `POST /run`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bird_interact.core.protocol import capture_key
from bird_interact.core.text import shorten

FailureStage = Literal["admission", "seed", "agent", "verification", "cleanup"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class EpisodeId(Strict):
    rollout_id: str = Field(max_length=500, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")  # it becomes part of URLs
    attempt: int = Field(0, ge=0)

    @property
    def capture_key(self) -> str:
        return capture_key(self.rollout_id, self.attempt)


class TaskId(Strict):
    taskset: str = Field(min_length=1)
    task_id: str = Field(min_length=1)


class TaskEnvelope(Strict):
    task_id: TaskId
    task_input: dict[str, Any]


class RunRequest(Strict):
    episode_id: EpisodeId
    task: TaskEnvelope

    def reply(self, **outcome: Any) -> dict[str, Any]:
        return {"episode_id": self.episode_id.model_dump(), "task_id": self.task.task_id.model_dump(), **outcome}


class EpisodeFailedError(Exception):
    """Raise it from `run_episode` to answer with a failure. `terminal` tells the caller not to try again."""

    def __init__(
        self,
        reason: str,
        *,
        terminal: bool = False,
        kind: str | None = None,
        stage: FailureStage | None = None,
        evidence: Any = None,
    ) -> None:
        super().__init__(reason)
        self.terminal, self.kind, self.stage, self.evidence = terminal, kind, stage, evidence

    def body(self) -> dict[str, Any]:
        optional = {"failure_kind": self.kind, "stage": self.stage, "partial_response": self.evidence}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"failure_reason": shorten(str(self), 2000), "terminal": self.terminal, **given}
