"""The front matter of BenchFlow's `task.md` and `verifier.md`. A value typed `Any` is left to BenchFlow's loader."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Text = Annotated[str, Field(min_length=1)]
_Profile = Literal[
    "code-change", "harbor-compatible", "reward-kit", "acceptance-live", "multi-agent", "leaderboard-local"
]
_STRATEGY_NEEDS = {
    "script": ("command",),
    "reward-kit": ("root",),
    "llm-judge": ("rubric",),
    "agent-judge": ("role", "isolation", "inputs"),
    "ors-episode": ("inputs",),
}


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Networked(_Closed):
    network_mode: Literal["no-network", "public", "allowlist", "denylist"] | None = None
    allowed_hosts: list[str] | None = None

    @model_validator(mode="after")
    def _hosts_go_with_allowlist(self) -> Self:
        if bool(self.allowed_hosts) != (self.network_mode == "allowlist"):
            raise ValueError("allowed_hosts and `network_mode: allowlist` need each other")
        return self


class _Tpu(_Closed):
    type: str
    topology: str = Field(pattern=r"^\s*[1-9]\d*(x[1-9]\d*)+\s*$")


class _Sandbox(_Networked):
    docker_image: str | None = None
    os: str = Field("linux", pattern="(?i)^(linux|windows)$")
    build_timeout_sec: float | None = None
    cpus: int | None = None
    memory_mb: int | None = None
    storage_mb: int | None = None
    memory: str | None = None
    storage: str | None = None
    gpus: int = 0
    gpu_types: list[str] | None = None
    tpu: _Tpu | None = None
    env: dict[str, str] = {}
    workdir: str | None = None
    skills_dir: str | None = None
    bugswarm_image_tag: str | None = None
    allow_internet: bool = True
    blocked_urls: list[str] | None = None
    blocked_hosts: list[str] | None = None
    healthcheck: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    setup_commands: list[Any] = []


class _Agent(_Networked):
    timeout_sec: _Seconds | None = None
    prompt_prefix: Annotated[str, Field(pattern=r"\S")] | None = None
    user: str | int | None = None


class _Verifier(_Networked):
    type: Literal["test-script", "llm-judge"] = "test-script"
    timeout_sec: _Seconds = 600
    env: dict[str, str] = {}
    user: str | int | None = None
    reward_range: tuple[float, float] | None = None
    sandbox_mode: Literal["shared", "separate"] | None = None
    sandbox: _Sandbox | None = None
    service: str = ""
    judge: dict[str, Any] = {}
    memory: dict[str, Any] = {}
    hardening: dict[str, Any] = {}
    pytest_plugins: list[str] = []


class _Identity(_Closed):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*$")] | None = None
    version: str = ""
    description: str = ""
    authors: list[dict[str, Any]] = []
    keywords: list[str] = []


class _Role(BaseModel):
    agent: _Text


class _Agents(BaseModel):
    roles: dict[str, _Role] | None = None


class _Turn(BaseModel):
    role: str


class _Scene(BaseModel):
    roles: list[str] | None = None
    turns: list[str | _Turn] | None = None


class TaskSettings(_Closed):
    schema_version: str = Field("1.0", pattern=r"^1(\.|$)", validation_alias=AliasChoices("schema_version", "version"))
    name: _Text | None = None
    image: _Text | None = None
    profile: _Profile | list[_Profile] | None = None
    profiles: _Profile | list[_Profile] | None = None
    task: _Identity | None = None
    metadata: dict[str, Any] = {}
    agent: _Agent = _Agent()
    verifier: _Verifier = _Verifier()
    sandbox: _Sandbox = Field(default_factory=_Sandbox.model_construct)
    oracle: dict[str, Any] = Field({}, validation_alias=AliasChoices("oracle", "solution"))
    source: str | None = None
    reward: dict[str, Any] = {}
    multi_step_reward_strategy: Literal["mean", "final"] | None = None
    steps: list[dict[str, Any]] | None = None
    artifacts: list[Any] = []
    agents: _Agents | None = None
    scenes: list[_Scene] | None = None
    user: dict[str, Any] | None = None
    benchflow: dict[str, Any] | None = None

    @property
    def roles(self) -> set[str]:
        roles = set(self.agents.roles or ()) if self.agents else set()
        for given in (self.profile, self.profiles):
            if "multi-agent" in (given if isinstance(given, list) else [given]):
                roles |= {"architect", "implementer", "reviewer"}
        return roles

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.task and not (self.task.name or self.name):
            raise ValueError("task.name is missing")
        for scene in self.scenes or ():
            speakers = {turn if isinstance(turn, str) else turn.role for turn in scene.turns or ()}
            if unknown := speakers.union(scene.roles or ()) - self.roles:
                raise ValueError(f"a scene names the role {min(unknown)}; add it to agents.roles")
            if scene.roles is not None and (absent := speakers - set(scene.roles)):
                raise ValueError(f"{min(absent)} has a turn in a scene; add it to that scene's roles")
        return self


class Strategy(BaseModel):
    type: str
    command: _Text | None = None
    root: _Text | None = None
    entrypoint: _Text | None = None
    criteria: _Text | None = None
    rubric: _Text | None = None
    context_file: _Text | None = None
    role: _Text | None = None
    isolation: Literal["verifier-only"] | None = None
    inputs: list[_Text] | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type not in _STRATEGY_NEEDS:
            raise ValueError(f"type must be one of {', '.join(_STRATEGY_NEEDS)}")
        if missing := [name for name in _STRATEGY_NEEDS[self.type] if not getattr(self, name)]:
            raise ValueError(f"a strategy of type {self.type} needs {', '.join(missing)}")
        for path in map(PurePosixPath, filter(None, (self.root, self.entrypoint, self.criteria, self.context_file))):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{path} must be a path inside the verifier's folder")
        return self


class VerifierSettings(BaseModel):
    strategies: dict[str, Strategy] = Field(min_length=1)
    default_strategy: _Text | None = None
    rubric: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _default_exists(self) -> Self:
        if self.default_strategy and self.default_strategy not in self.strategies:
            raise ValueError(f"default_strategy must be one of {', '.join(self.strategies)}")
        return self

    @property
    def selected(self) -> Strategy:
        return self.strategies[self.default_strategy or next(iter(self.strategies))]
