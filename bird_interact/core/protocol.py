"""Names that both ends of the HTTP protocols agree on."""

from typing import Literal

Transport = Literal["direct_http", "mcp"]

MAX_TOOL_NAME = 200  # a name travels in a URL or a header, so a client cuts it to this
TOKEN_HEADER = "X-NeMo-Gym-Episode-Token"
# A tool's response body is exactly what the model should read, so anything else travels in headers.
TOOL_ERROR_HEADER = "X-Tool-Error"
EPISODE_OVER_HEADER = "X-Episode-Over"
EPISODE_OVER_META = "bird-interact/episode-over"
# What a seat knows and the body of a seeding has no field for. The request is percent-encoded.
REPEAT_HEADER, REQUEST_HEADER = "X-Episode-Repeat", "X-Episode-Request"
# An agent server sets this on its reply to seeding if it remembers a session's earlier turns.
CONTINUES_HEADER = "X-Agent-Continues-Conversation"


def capture_key(rollout_id: str, attempt: int) -> str:
    return f"{rollout_id}-a{attempt}" if attempt else rollout_id
