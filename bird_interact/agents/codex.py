"""`codex`: the Codex CLI, in an empty home, with the episode's tools and none of its own."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from typing import Any

from bird_interact.agents.relay import Relay
from bird_interact.core.errors import (
    AgentIncompatibleError,
    AgentUnavailableError,
    InputError,
    ModelError,
    ReplyCutOffError,
)
from bird_interact.core.ports import AgentSession, Seat
from bird_interact.core.protocol import TOKEN_HEADER
from bird_interact.core.record import Usage
from bird_interact.core.settings import ModelSettings
from bird_interact.core.text import shorten, storable
from bird_interact.episodes.modes import MODES
from bird_interact.llm.classify import History, refusal
from bird_interact.llm.client import resolve_key
from bird_interact.processes.paths import Scratch

# Anything that could read a file, run a program, search, or call elsewhere; and waiting for a dead model for ever.
_FEATURES_OFF = """shell_tool unified_exec shell_snapshot view_image image_generation apps plugins remote_plugin
    multi_agent multi_agent_v2
    browser_use computer_use code_mode code_mode_only hooks goals memories sleep_tool tool_suggest
    skill_search workspace_dependencies daemon_auto_start api_key_model_discovery enable_request_compression
    unbounded_connection_retries"""
_PASSED_VARIABLES = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE")
_LOST_TOOLS = re.compile(r"transport (send error|closed)|timed out awaiting", re.IGNORECASE)
_TOOL_SECONDS = 3600  # the episode has its own limits


def find_codex() -> str:
    with contextlib.suppress(ImportError):
        from codex_cli_bin import bundled_codex_path

        return str(bundled_codex_path())
    if found := shutil.which("codex"):
        return found
    raise InputError("the codex agent needs the Codex CLI; install the extra with `pip install '.[codex]'`")


def _catalog(binary: str) -> str:
    """Codex's list of models, less the tools that it gives each whatever the settings say. Patching can probe files."""
    home = Scratch()
    try:
        command = [binary, "debug", "models", "--bundled"]
        environment = {"PATH": os.environ.get("PATH", ""), "CODEX_HOME": str(home.path)}
        models = json.loads(subprocess.run(command, capture_output=True, env=environment, timeout=60).stdout)["models"]
    except (OSError, ValueError, KeyError, subprocess.TimeoutExpired):
        raise InputError(
            f"{binary} is too old or does not run; install the extra with `pip install '.[codex]'`"
        ) from None
    finally:
        home.remove()
    plain: dict[str, Any] = {
        "tool_mode": None,
        "apply_patch_tool_type": None,
        "supports_search_tool": False,
        "experimental_supported_tools": [],
    }
    return json.dumps({"models": [model | plain for model in models]})


def _config(model: ModelSettings, model_url: str, mcp_url: str | None) -> str:
    settings: dict[str, Any] = {
        "model": model.name,
        "model_catalog_json": "models.json",
        "model_provider": "endpoint",
        "model_providers.endpoint.name": "endpoint",
        "model_providers.endpoint.base_url": model_url,
        "model_providers.endpoint.env_key": "MODEL_KEY",
        "model_providers.endpoint.request_max_retries": model.retries,
        "model_providers.endpoint.stream_max_retries": 1,
        "model_providers.endpoint.stream_idle_timeout_ms": round(model.timeout_seconds * 1000),
        "approval_policy": "never",
        "sandbox_mode": "read-only",
        "web_search": "disabled",
        "project_doc_max_bytes": 0,
        "include_environment_context": False,
        "skills.bundled.enabled": False,
        "tools.experimental_request_user_input.enabled": False,
        "agents.enabled": False,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        **{f"features.{name}": False for name in _FEATURES_OFF.split()},
    }
    if mcp_url:
        server = {"url": mcp_url, "required": True, "default_tools_approval_mode": "approve"}
        server |= {"tool_timeout_sec": _TOOL_SECONDS, f"env_http_headers.{TOKEN_HEADER}": "EPISODE_TOKEN"}
        settings |= {f"mcp_servers.episode.{name}": value for name, value in server.items()}
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items())


class CodexAgent:
    def __init__(self, model: ModelSettings) -> None:
        self.model, self.binary, self.key = model, find_codex(), resolve_key(model)
        self.catalog = _catalog(self.binary)
        url = model.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        self.relay = Relay(url, self.key, model.rate_limit_seconds)

    def session(self, seat: Seat) -> AgentSession:
        return _Session(self, seat)

    async def close(self) -> None:
        await self.relay.close()


class _Session:
    def __init__(self, agent: CodexAgent, seat: Seat) -> None:
        self._agent, self._seat = agent, seat
        self._thread: str | None = None
        self._secrets = {"MODEL_KEY": agent.key}
        self._stack = contextlib.AsyncExitStack()
        self._refusals: list[ModelError] = []

    async def start(self) -> None:
        connection = next((grant["connection"] for grant in self._seat.grants if grant["kind"] == "mcp"), None)
        if MODES[self._seat.mode].has_tools and not connection:
            raise AgentIncompatibleError("Codex reaches tools only over MCP; use the mcp transport")
        if connection:
            self._secrets["EPISODE_TOKEN"] = connection["headers"][TOKEN_HEADER]
        self._home = Scratch()
        self._stack.callback(self._home.remove)
        (self._home.path / "work").mkdir()
        (self._home.path / "models.json").write_text(self._agent.catalog)
        model_url = await self._stack.enter_async_context(self._agent.relay.open(self._refusals))
        config = _config(self._agent.model, model_url, connection and connection["url"])
        (self._home.path / "config.toml").write_text(config)

    async def turn(self, message: str) -> str:
        events, complaint = await self._run(message)
        reply, problem = "", complaint
        for event in events:
            kind, item = event.get("type"), event.get("item", {})
            if kind == "thread.started":
                self._thread = event["thread_id"]
            elif kind == "item.completed" and item.get("type") == "agent_message":
                reply = item["text"]
            elif kind == "item.completed" and item.get("type") == "mcp_tool_call":
                if _LOST_TOOLS.search(error := (item.get("error") or {}).get("message", "")):
                    raise AgentUnavailableError(f"Codex could not reach its tools: {shorten(error, 500)}")
                reply = ""
            elif kind == "turn.failed":
                problem = event["error"]["message"]
            elif kind == "turn.completed":
                used = event["usage"]  # for the whole thread so far
                self._seat.report.usage = Usage(
                    calls=self._seat.report.usage.calls + 1,
                    input_tokens=used["input_tokens"],
                    output_tokens=used["output_tokens"],
                    cached_tokens=used.get("cached_input_tokens", 0),
                )
                return reply
        if self._refusals:
            self._refusals[-1].problem = self._refusals[-1].problem.replace(self._agent.key, "[secret]")
            raise self._refusals[-1]
        if "max_output_tokens" in problem and "incomplete" in problem.lower():
            raise ReplyCutOffError(f"Codex: {problem[-500:]}")
        raise refusal(None, f"Codex: {problem[-500:]}", History())

    async def _run(self, message: str) -> tuple[list[dict[str, Any]], str]:
        home, pipe = str(self._home.path), asyncio.subprocess.PIPE
        environment = {name: os.environ[name] for name in ("PATH", *_PASSED_VARIABLES) if name in os.environ}
        environment |= {"HOME": home, "CODEX_HOME": home, "TMPDIR": home, **self._secrets}
        resume = ["resume", self._thread] if self._thread else []
        process = await asyncio.create_subprocess_exec(
            self._agent.binary, "exec", *resume, "--json", "--skip-git-repo-check", "-",
            stdin=pipe, stdout=pipe, stderr=pipe, env=environment, cwd=f"{home}/work", start_new_session=True,
        )  # fmt: skip
        try:
            outputs = [raw.decode(errors="replace") for raw in await process.communicate(message.encode())]
        finally:  # on a timeout, and for anything that it started
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        for secret in self._secrets.values():
            outputs = [text.replace(secret, "[secret]") for text in outputs]
        events = []
        for line in outputs[0].split("\n"):
            with contextlib.suppress(ValueError):
                events.append(storable(json.loads(line)))
        return events, outputs[1].strip()

    async def close(self) -> None:
        await self._stack.aclose()
