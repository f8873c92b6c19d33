"""Everything that can be configured. Secrets are left out of every dump."""

from pathlib import Path
from typing import Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationInfo, field_validator, model_validator

from bird_interact.core.benchmark import is_from_benchmark
from bird_interact.core.record import Mode
from bird_interact.core.task import GRADERS, Task

PATH_SETTINGS = ("tasks", "gold", "databases", "dumps", "task_list", "prompts", "user_prompts")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query, as it is recorded; keep keys in the environment")
    return url.rstrip("/")


def is_import_path(name: str) -> bool:
    """Whether a name is `package.module:Name` or `file.py:Name`."""
    place, _, attribute = name.rpartition(":")
    if name.startswith(("script:", "gym:")) or not attribute.isidentifier():
        return False
    return place.endswith(".py") or all(part.isidentifier() for part in place.split("."))


class ModelSettings(Section):
    name: str = Field(min_length=1)
    base_url: str | None = None
    api: Literal["chat", "responses"] = "chat"
    api_key_env: str = "OPENAI_API_KEY"
    api_key: SecretStr | None = Field(None, exclude=True)
    temperature: float | None = Field(0, ge=0)
    max_tokens: int | None = Field(None, gt=0)
    seed: int | None = None
    timeout_seconds: float = Field(300, gt=0)
    retries: int = Field(4, ge=0)
    rate_limit_seconds: float = Field(1800, ge=0)
    extra_body: dict[str, Any] = Field(default_factory=dict)

    @field_validator("base_url")
    @classmethod
    def _url(cls, url: str | None) -> str | None:
        return None if url is None else checked_url(url)


class Limits(Section):
    statement_timeout_seconds: float = Field(60, gt=0, le=86_400)
    test_timeout_seconds: float = Field(60, gt=0)
    result_rows: int = Field(1_000_000, ge=10_000)
    result_megabytes: int = Field(64, gt=0)
    memory_megabytes: int = Field(2048, ge=256)  # for each database or test process that we start
    disk_megabytes: int = Field(1024, gt=0)  # for the growth of one copy, and for one statement's temporary files
    parallel_statements: int = Field(16, gt=0)


class DockerSettings(Section):
    image: str = Field("bird-interact-sandbox", min_length=1)
    containers: int = Field(1, gt=0, le=256)
    memory_megabytes: int = Field(8192, ge=256)
    cpus: float = Field(2, ge=0.01)
    processes: int = Field(512, ge=64)


class FaultSettings(Section):
    rate: float = Field(0, ge=0, le=1)
    seed: int = 0
    kinds: tuple[Literal["sandbox", "user_model", "agent"], ...] = Field(
        ("sandbox", "user_model", "agent"), min_length=1
    )


class RewardSettings(Section):
    phase_1: float = Field(0.7, ge=0)  # a task without a follow-up pays both
    phase_2: float = Field(0.3, ge=0)
    coin_cost: float = Field(0, ge=0)
    wrong_submission_cost: float = Field(0, ge=0)
    malformed_call_cost: float = Field(0, ge=0)


class Settings(Section):
    mode: Mode = "a"
    grader: str | None = None
    user: str | None = None
    prompts: Path | None = None
    user_prompts: Path | None = None
    engine: str | None = None
    dumps: Path | None = None  # the folder or ZIP archive of PostgreSQL dumps, if it is not beside the databases
    provider: Literal["local", "docker"] = "local"
    dsn: SecretStr | None = Field(None, exclude=True)
    reuse_copies: bool = True
    time_zone: str = Field("UTC", pattern=r"^[\w/+-]{1,64}$")  # PostgreSQL's; SQLite has none
    column_meanings_in_conversation: bool = True
    preprocess: bool = True
    trust_test_cases: bool = False
    guard_user_replies: bool = True
    clarified: bool = False
    mask_broken_tasks: bool = False
    patience: int = Field(3, ge=0)
    max_turns: int = Field(60, gt=0)
    turn_timeout_seconds: float | None = Field(None, gt=0)
    interaction_timeout_seconds: float | None = Field(None, gt=0)
    sandbox_retries: int = Field(1, ge=0)
    agent_model: ModelSettings | None = None
    user_model: ModelSettings | None = None
    resend_conversation: bool = False
    capture_token_ids: bool = False
    agent_api_key: SecretStr | None = Field(None, exclude=True, min_length=1)
    rewards: RewardSettings = RewardSettings()
    limits: Limits = Limits()
    docker: DockerSettings = DockerSettings()
    faults: FaultSettings = FaultSettings()

    @field_validator("turn_timeout_seconds", "interaction_timeout_seconds", mode="before")
    @classmethod
    def _of_this_mode(cls, seconds: Any, info: ValidationInfo) -> Any:
        if not isinstance(seconds, dict):
            return seconds
        if not seconds.keys() <= set(get_args(Mode)):
            raise ValueError("must be a number, or one for each mode, as in {a: 1800, c: 600}")
        return seconds.get(info.data.get("mode"))

    @field_validator("agent_model", mode="before")
    @classmethod
    def _none_if_only_a_limit(cls, model: Any) -> Any:
        """A file may set `max_tokens` for whichever model is named beside it, if any is."""
        return None if isinstance(model, dict) and model.keys() == {"max_tokens"} else model

    @field_validator("grader")
    @classmethod
    def _known_grader(cls, name: str | None) -> str | None:
        if name is not None and name not in GRADERS and not is_import_path(name):
            raise ValueError(f"must be {', '.join(GRADERS)}, or your own as package.module:Name or file.py:Name")
        return name

    @field_validator("user")
    @classmethod
    def _own_user(cls, name: str | None) -> str | None:
        if name is not None and not is_import_path(name):
            raise ValueError("must be package.module:Name or file.py:Name; a model is named with --user-model")
        return name

    def without_user_model(self) -> Self:
        """For work that asks no question, and so should need no key."""
        return self.model_copy(update={"user_model": None, "user_prompts": None})

    def grader_of(self, task: Task) -> str:
        """The benchmark's scores mean its own grader. On any other task, only `strict` gives a true verdict."""
        return self.grader or task.grader or ("official" if is_from_benchmark(task) else "strict")


class DataPaths(Section):
    """Where the tasks and their databases lie."""

    tasks: Path | None = None
    gold: Path | None = None
    databases: Path | None = None
    split: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _split_of_a_file(self) -> Self:
        if self.split and not self.tasks:
            raise ValueError("`split` selects from a task file; give `tasks` too")
        return self

    @property
    def database_folder(self) -> Path:
        return self.databases or (self.tasks.parent if self.tasks else Path())
