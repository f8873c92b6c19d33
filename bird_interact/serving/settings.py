"""Settings of any environment server."""

import ipaddress
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from bird_interact.core.protocol import Transport
from bird_interact.core.settings import Section, checked_url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class ServerSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65_535)
    public_url: str | None = None  # how agents reach this server, if not by host and port
    workers: int = Field(1, gt=0, le=256)
    api_key: SecretStr | None = Field(None, exclude=True, min_length=1)
    token_secret: SecretStr | None = Field(None, exclude=True, min_length=16)
    token_ttl_seconds: float = Field(86_400, gt=0)
    tool_transports: tuple[Transport, ...] = Field(("direct_http",), min_length=1)
    max_concurrent_episodes: int = Field(1024, gt=0)
    queue_timeout_seconds: float = Field(600, gt=0)
    default_episode_timeout_seconds: float = Field(21_600, gt=0)
    cleanup_timeout_seconds: float = Field(60, gt=0)
    max_body_megabytes: int = Field(8, gt=0)

    @field_validator("public_url")
    @classmethod
    def _url(cls, url: str | None) -> str | None:
        return url and checked_url(url)

    @model_validator(mode="after")
    def _guarded_off_loopback(self) -> Self:
        if not self.api_key and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host} needs an API key; set api_key or BIRD_INTERACT_API_KEY")
        return self
