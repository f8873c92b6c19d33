"""What an episode needs from the world."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from bird_interact.core.actions import Observation
from bird_interact.core.database import DataSource, Knowledge, LiveFacts, State
from bird_interact.core.dialect import Dialect
from bird_interact.core.record import AgentReport, Exchange, Mode, ModelReply
from bird_interact.core.results import Result, Row
from bird_interact.core.schema import Inspection
from bird_interact.core.task import Ambiguity, Task
from bird_interact.core.twin import Twin

T = TypeVar("T")


@dataclass(frozen=True)
class CaseJob:
    """One Management test case and what it is given."""

    source: str
    answer: str
    solution: tuple[str, ...]
    database: str
    answer_rows: list[Row] | None
    allow_imports: bool = False


@dataclass(frozen=True)
class CaseOutcome:
    status: Literal["passed", "failed", "broken"]  # broken: no answer could pass it
    message: str = ""
    timed_out: bool = False


CaseHelper = Callable[[str, Sequence[Any]], Awaitable[Any]]


class Session(Protocol):
    """One connection to a scratch database."""

    @property
    def may_have_written(self) -> bool: ...

    async def run(self, sql: str, keep_rows: int | None = None, commit: bool = True) -> Result:
        """Run `sql` to its end as one transaction. Without `keep_rows`, a result past the limits is an error.

        Without `commit` the text goes as it is, and transactions are the caller's to begin and end.
        """

    async def try_each(self, statements: Sequence[str]) -> list[Result]:
        """Run writes of our own in turn, each as a transaction, to learn which fail. They may share one's time."""

    async def try_apart(self, runs: Sequence[Sequence[str]]) -> Result:
        """On a twin, run each list of our own statements and undo it. They share one statement's time.

        Each list gives a row, and each statement a cell: None if it fails, a SELECT's one value as text, or else "".
        """

    async def keep(self, sql: str) -> "Sandbox | None":
        """A sandbox of the state that `sql`, an answer, has just left. None if a replay will have to do."""

    async def start_afresh(self) -> None:
        """Go on as a new connection would: without temporary objects, and with no setting changed."""

    async def rewind(self) -> bool:
        """Go back to the twin's rows as they were loaded. False where a new trial has to do that."""

    async def inspect(self, with_catalog: bool) -> Inspection:
        """What has changed since the state began. The catalog costs more than most writes."""


async def inspect_lazily(session: Session) -> Inspection:
    """With the catalog, unless that is surely as it was."""
    found = await session.inspect(False)
    return await session.inspect(True) if found.may_have_defined and found.error is None else found


class Sandbox(Protocol):
    """A database in one fixed state. Nothing done through it changes that state. Outages raise `SandboxError`."""

    async def read(self, sql: str) -> Result:
        """Run `sql` under a read-only guard, keeping as many rows as an agent is shown."""

    async def trial(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Let `work` read and write, then discard its writes. `work` may be interrupted and started afresh."""

    async def read_twins(self, jobs: Sequence[tuple[Twin, str]]) -> list[Result]:
        """Run each query on its twin. This and the next are for a state without a history."""

    async def trial_on_twin(self, twin: Twin, work: Callable[[Session], Awaitable[T]]) -> T:
        """A trial on the twin's rows. If the schema refuses them, every statement fails with that error."""

    async def run_case(self, job: CaseJob, helper: CaseHelper) -> CaseOutcome:
        """Run a test case in another process, answering its calls with `helper`."""

    async def close(self) -> None: ...


class Provider(Protocol):
    async def start(self) -> None:
        """Start now what would start on first use, to learn whether it can."""

    async def check(self) -> None:
        """Raise `SandboxError` if what it started has stopped for good."""

    async def find(self, name: str) -> DataSource | None:
        """The database, if the user's own server holds it."""

    async def prepare(self, source: DataSource) -> LiveFacts:
        """Load the data into a template, once."""

    def open(self, source: DataSource, state: State) -> Sandbox:
        """The template after the state's history. Costs nothing until used."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class ModelToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Completion:
    text: str  # without thinking
    reasoning: str
    tool_calls: tuple[ModelToolCall, ...]
    message: dict[str, Any]  # to append to the conversation, with all that the provider attached
    reply: ModelReply

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.reasoning or self.tool_calls)


class Model(Protocol):
    async def complete(
        self,
        messages: Sequence[dict[str, Any]],
        tools: Sequence[dict[str, Any]] = (),
        max_tokens: int | None = None,
        *,
        repeat: int = 0,
        tokens_so_far: int = 0,
    ) -> Completion:
        """`messages` are in chat form and `tools` in Responses form. Raises `ModelError`.

        The model's own settings win over `max_tokens`. `tokens_so_far` is the count that came with the last reply.
        """

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Question:
    text: str
    task: Task
    phase: int  # an index into `task.phases`
    dialect: Dialect
    hidden_knowledge: tuple[Knowledge, ...]
    earlier: tuple[Exchange, ...] = ()
    schema: str = ""  # as `get_schema` shows it
    seed: int = 0  # the episode's repeat, for a user that varies its words

    @property
    def ambiguities(self) -> tuple[Ambiguity, ...]:
        """Those of the open phase."""
        listed = self.task.phases[self.phase].user_query_ambiguity
        return self.task.ambiguities if self.phase == 0 else listed.critical_ambiguity + listed.non_critical_ambiguity


class User(Protocol):
    @property
    def name(self) -> str: ...

    async def answer(self, question: Question) -> Exchange:
        """Raises `UserSimulatorError`."""


ToolCaller = Callable[[str, Any], Awaitable[Observation]]


@dataclass(frozen=True)
class Seat:
    """What an agent is handed. It holds nothing hidden."""

    task_id: str
    repeat: int
    mode: Mode
    call_tool: ToolCaller
    is_over: Callable[[], bool]
    tools: list[dict[str, Any]] = field(default_factory=list)
    grants: Sequence[dict[str, Any]] = ()  # how an agent elsewhere reaches the tools
    rollout_id: str = ""
    attempt: int = 0
    taskset: str = "bird_interact"
    report: AgentReport = field(default_factory=AgentReport)  # the agent's to fill in as it goes
    items: list[dict[str, Any]] = field(default_factory=list)  # the conversation as Responses items, if it has them
    request: str = ""  # as the opening message words it
    replies: list[Observation] = field(default_factory=list)  # the episode's replies to the agent's messages
    calls_are_parsed: bool = False  # the model's server has read a tool call earlier in the run


class AgentSession(Protocol):
    """An agent in one episode. Outages raise `AgentUnavailableError`."""

    async def start(self) -> None: ...

    async def turn(self, message: str) -> str:
        """Take the user's new message, use tools, and reply. An empty reply means that the agent has finished."""

    async def close(self) -> None:
        """Called once, whatever happened, even if `start` failed."""


class Agent(Protocol):
    def session(self, seat: Seat) -> AgentSession: ...

    async def close(self) -> None: ...
