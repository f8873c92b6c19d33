"""Environment servers. The names here are public; see docs/server.md."""

from bird_interact.serving.base import BaseEnvironmentServerWithTools, Cleanup
from bird_interact.serving.bird import BirdInteractEnvironmentServer, ServeSettings
from bird_interact.serving.settings import ServerSettings
from bird_interact.serving.toolset import TypedToolset, episode_tool
from bird_interact.serving.wire import EpisodeFailedError, RunRequest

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
