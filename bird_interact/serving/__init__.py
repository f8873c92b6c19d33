"""Environment servers. The names here are public; see docs/server.md."""

from typing import TYPE_CHECKING

from bird_interact.core.lazy import lazy_names

if TYPE_CHECKING:
    from bird_interact.serving.base import BaseEnvironmentServerWithTools, Cleanup
    from bird_interact.serving.bird import BirdInteractEnvironmentServer, ServeSettings
    from bird_interact.serving.bodies import EpisodeFailedError, RunRequest
    from bird_interact.serving.settings import ServerSettings
    from bird_interact.serving.toolset import TypedToolset, episode_tool

__all__ = [
    "BaseEnvironmentServerWithTools",
    "BirdInteractEnvironmentServer",
    "Cleanup",
    "EpisodeFailedError",
    "RunRequest",
    "ServeSettings",
    "ServerSettings",
    "TypedToolset",
    "episode_tool",
]

_HOMES = {
    "base": ["BaseEnvironmentServerWithTools", "Cleanup"],
    "bird": ["BirdInteractEnvironmentServer", "ServeSettings"],
    "settings": ["ServerSettings"],
    "toolset": ["TypedToolset", "episode_tool"],
    "bodies": ["EpisodeFailedError", "RunRequest"],
}
__getattr__ = lazy_names(__name__, _HOMES)
