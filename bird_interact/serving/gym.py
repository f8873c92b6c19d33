"""From NeMo Gym's configuration to ours. It reads plain data, and does not import Gym."""

from pathlib import Path
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.settings import PATH_SETTINGS
from bird_interact.datasets.files import validated
from bird_interact.serving.bird import ServeSettings

Json = dict[str, Any]

_GYMS_OWN = ("entrypoint", "domain", "description", "value", "verified")
_RENAMED = {"database_dir": "databases", "sandbox_provider": "provider", "num_workers": "workers"}


def _server(config: Json, name: str) -> Json:
    """A server's own settings lie two levels down, under its type and its implementation."""
    try:
        [implementations] = [value for value in config[name].values() if isinstance(value, dict)]
        [settings] = implementations.values()
    except (KeyError, ValueError, AttributeError):
        raise InputError(f"Gym's configuration has no server named {name}") from None
    return dict(settings)


def _url(config: Json, reference: Json) -> str:
    server = _server(config, reference["name"])
    return f"http://{'127.0.0.1' if server['host'] == '0.0.0.0' else server['host']}:{server['port']}"


def settings_from_gym(config: Json, name: str, root: Path) -> ServeSettings:
    """The settings of the server `name`. Relative paths start at `root`."""
    given = {_RENAMED.get(key, key): value for key, value in _server(config, name).items() if key not in _GYMS_OWN}
    values = {key: value for key, value in given.items() if value is not None}
    if agent := values.pop("agent_server", None):
        values.setdefault("agent", f"gym:{_url(config, agent)}")
        capture = config.get("token_id_capture") or {}
        wanted = capture.get("all_agents") or _server(config, agent["name"]).get("token_id_capture")
        values.setdefault("capture_token_ids", bool(capture.get("enabled") and wanted))
    for role in ("agent_model", "user_model"):
        options = values.pop(f"{role}_options", {})
        if (model := values.get(role)) and model.get("type") == "responses_api_models":
            # Gym's model server holds the real name and key. Ours must not be sent to it.
            endpoint = {"base_url": f"{_url(config, model)}/v1", "api": "responses", "api_key": "no-key"}
            values[role] = {"name": model["name"], **endpoint, **options}
        elif model:
            values[role] = model | options
    for key in values.keys() & PATH_SETTINGS:
        values[key] = root / Path(values[key]).expanduser()
    return validated(ServeSettings, values, f"Gym's configuration of {name}")
