"""From NeMo Gym's configuration to ours. It reads plain data, and does not import Gym."""

from pathlib import Path
from typing import Any

from bird_interact.agents.registry import anchored
from bird_interact.core.errors import InputError
from bird_interact.core.settings import ModelSettings
from bird_interact.datasets.config import overlaid
from bird_interact.datasets.files import validated
from bird_interact.serving.bird import ServeSettings

Json = dict[str, Any]

_GYMS_OWN = ("entrypoint", "domain", "description", "value", "verified")
_SHARED = "bird_interact_settings"
_PER_SERVER = frozenset({"mode", "host", "port", "agent_server"})
_KNOWN = {*ServeSettings.model_fields, "agent_server", "agent_model_options", "user_model_options"}
_RENAMED = {"database_dir": "databases", "sandbox_provider": "provider", "num_workers": "workers"}


def _server(config: Json, name: str) -> Json:
    """A server's own settings lie two levels down, under its type and its implementation."""
    try:
        [implementations] = [value for value in config[name].values() if isinstance(value, dict)]
        [settings] = implementations.values()
    except (KeyError, ValueError, AttributeError):
        raise InputError(f"Gym's configuration has no server named {name}") from None
    return dict(settings)


def _in_our_names(block: Json) -> Json:
    """Our name for a setting wins over Gym's, which the shipped files fill with defaults."""
    renamed = {_RENAMED[key]: value for key, value in block.items() if key in _RENAMED}
    return renamed | {key: value for key, value in block.items() if key not in _RENAMED}


def _model(config: Json, role: str, model: Any, options: Any) -> Json | None:
    """What is set on the model itself wins over its options."""
    if not isinstance(model, dict | None) or not isinstance(options, dict):
        raise InputError(
            f"{role} and {role}_options must be sections, such as {{type: responses_api_models, name: ...}}"
        )
    if not model:
        validated(ModelSettings, {"name": "unused"} | options, f"{role}_options")
        return None
    if model.get("type") != "responses_api_models":
        return options | model
    own = {key: value for key, value in model.items() if key != "type"}
    # Gym's model server holds the real name and key. Ours must not be sent to it.
    return {"base_url": f"{_url(config, model)}/v1", "api": "responses", "api_key": "no-key"} | options | own


def _url(config: Json, reference: Json) -> str:
    if not isinstance(reference, dict) or "name" not in reference:
        raise InputError("a reference to one of Gym's servers needs its `type` and its `name`")
    server = _server(config, reference["name"])
    return f"http://{'127.0.0.1' if server['host'] == '0.0.0.0' else server['host']}:{server['port']}"


def settings_from_gym(config: Json, name: str, root: Path) -> ServeSettings:
    """The settings of the server `name`. Relative paths start at `root`."""
    shared = _in_our_names(config.get(_SHARED) or {})
    if fixed := sorted(shared.keys() & _PER_SERVER):
        raise InputError(f"{_SHARED}.{fixed[0]} differs from server to server; set it on bird_interact_a or _c")
    own = {key: value for key, value in _server(config, name).items() if key not in _GYMS_OWN}
    # Gym never runs a masked rollout again, and a sandbox that is down comes back.
    merged = overlaid({"retry_sandbox_outages": True} | shared, _in_our_names(own), none_counts=True)
    # Null leaves a setting at its default, but must not hide a misspelt name.
    values = {key: value for key, value in merged.items() if value is not None or key not in _KNOWN}
    if agent := values.pop("agent_server", None):
        values.setdefault("agent", f"gym:{_url(config, agent)}")
        capture = config.get("token_id_capture") or {}
        wanted = capture.get("all_agents") or _server(config, agent["name"]).get("token_id_capture")
        values.setdefault("capture_token_ids", bool(capture.get("enabled") and wanted))
    for role in ("agent_model", "user_model"):
        if model := _model(config, role, values.pop(role, None), values.pop(f"{role}_options", {})):
            values[role] = model
    values = anchored(values, root)
    return validated(ServeSettings, values, f"Gym's configuration of {name}")
