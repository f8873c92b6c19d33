"""The record of an episode: enough to show, regrade and replay it without a model."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from bird_interact.core.errors import BrokenTaskError

Mode = Literal["a", "c"]
StopReason = Literal[
    "solved", "failed", "no_sql_submitted", "agent_finished", "max_turns", "interaction_timeout", "budget_exhausted",
    "context_overflow", "reply_cut_off", "malformed_reply",
]  # fmt: skip

FORMAT_VERSION = 1


class Usage(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class ModelReply(BaseModel):
    """The facts of one reply of a model."""

    message: int | None = None  # its place in the agent's `messages`
    model: str = ""  # as the server named it
    finish_reason: str = ""
    usage: Usage = Field(default_factory=Usage)
    sent: dict[str, Any] = Field(default_factory=dict)  # the sampling settings that the endpoint really got
    adapted: list[str] = Field(default_factory=list)  # what was changed because the endpoint refused it
    cut_off: bool = False
    tool_call_as_text: bool = False


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class ToolCallRecord(BaseModel):
    name: str
    arguments: Any
    output: str
    is_error: bool
    duration_seconds: float
    coins: float = 0


class Submission(BaseModel):
    sql: str
    passed: bool
    reason: str
    detail: str = ""  # for the run's owner, never for the agent: it can hold parts of the solution
    evidence: str = ""  # likewise: the rows of a twin on which it is wrong, as a script


class PhaseRecord(BaseModel):
    passed: bool = False
    submissions: list[Submission] = Field(default_factory=list)


class RejectedReply(BaseModel):
    reason: str
    reply: str  # the agent never saw it


class Exchange(BaseModel):
    """A question and both stages of its answer."""

    phase: int
    question: str
    stage1: str  # as the model wrote it
    action: str  # as it was understood; one a line, where a message had several parts
    reply: str
    usage: Usage = Field(default_factory=Usage)
    rejected: list[RejectedReply] = Field(default_factory=list)
    fell_back: bool = False  # no reply passed the checks, so `reply` is a fixed refusal
    replies: list[ModelReply] = Field(default_factory=list)


class SolutionError(BaseModel):
    phase: int
    kind: Literal["preprocess", "solution", "test_case", "rejected"]
    message: str
    may_pass: bool = False  # it was a timeout or a crash, which another try may not meet


def is_final(failure_kind: str) -> bool:
    """Whether running an episode that failed so could not give it a reward."""
    return failure_kind == BrokenTaskError.kind


def phase_success(passed: Iterable[Sequence[bool]], index: int) -> float:
    """The share of episodes that passed a phase. As on the leaderboard, one without that phase has not."""
    return fmean(index < len(phases) and phases[index] for phases in passed)


class Failure(BaseModel):
    kind: str
    stage: str
    message: str
    is_setup_error: bool = False

    @property
    def is_final(self) -> bool:
        return is_final(self.kind)


class AgentReport(BaseModel):
    """What an agent says of its own work."""

    usage: Usage = Field(default_factory=Usage)
    observations: Any = None
    capture_key: str | None = None
    messages: list[dict[str, Any]] = Field(default_factory=list)  # the conversation as its model saw it, in chat form
    replies: list[ModelReply] = Field(default_factory=list)

    def add_reply(self, reply: ModelReply) -> None:
        """Book the reply that `messages` now ends with."""
        reply.message = len(self.messages) - 1
        self.replies.append(reply)
        self.usage += reply.usage


class Training(BaseModel):
    """What a trainer's rollout adds. A records file has no manifest, so each line says where it came from."""

    group: str = ""  # rollouts of one group share a baseline; empty where the trainer names none
    split: str = ""
    level: int | None = None
    kind: str = ""
    process: str = ""
    started: float | None = None  # in Unix time
    ended: float | None = None
    tasks: str | None = None  # the paths of the task file and the solutions
    gold: str | None = None
    task_hash: str = ""
    clarified: bool | None = None


class Evidence(BaseModel):
    """What every outcome keeps."""

    format_version: int = FORMAT_VERSION
    task_id: str
    repeat: int
    mode: Mode
    stop_reason: str
    database: str
    engine: str
    category: str
    difficulty: str
    grader: str
    user: str
    turns: list[Turn]
    tool_calls: list[ToolCallRecord]
    phases: list[PhaseRecord]
    exchanges: list[Exchange]
    questions_asked: int
    coins_spent: float
    budget: float | None
    solution_errors: list[SolutionError]
    recoveries: list[str]
    agent: AgentReport
    duration_seconds: float
    critical_ambiguities: list[str] = Field(default_factory=list)
    ambiguities_asked: list[str] = Field(default_factory=list)
    injected_faults: list[str] = Field(default_factory=list)
    note: str | None = None
    request: str = ""
    shaped_reward: float | None = None  # where the settings shape it
    reward_parts: dict[str, float] | None = None
    reward_before_regrade: float | None = None
    training: Training | None = None


class Scored(Evidence):
    """The reward is the agent's doing, 0 included."""

    outcome: Literal["scored"] = "scored"
    reward: float
    failure: None = None


class Masked(Evidence):
    """Infrastructure failed. Keep the episode out of every mean."""

    outcome: Literal["masked"] = "masked"
    reward: None = None
    failure: Failure


class Failed(Evidence):
    """The episode did not finish. Run it again."""

    outcome: Literal["failed"] = "failed"
    reward: None = None
    failure: Failure


Record = Scored | Masked | Failed
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="outcome")])


def paid(record: Record) -> float | None:
    """What a trainer gets."""
    return record.reward if record.shaped_reward is None else record.shaped_reward
