"""Signed tokens, each good for the tools of one run of one episode."""

import secrets
import time
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer
from pydantic import SecretStr


class Claims(NamedTuple):
    run: str  # random, and so different on a retry
    rollout_id: str
    capture_key: str
    worker: str
    expires: float

    @property
    def expired(self) -> bool:
        return time.time() > self.expires


class Tokens:
    def __init__(self, secret: SecretStr | None) -> None:
        self._serializer = URLSafeSerializer(
            secret.get_secret_value() if secret else secrets.token_hex(32), salt="episode-tools"
        )

    def sign(self, claims: Claims) -> str:
        return self._serializer.dumps(claims)

    def read(self, token: str) -> Claims | None:
        try:
            return Claims(*self._serializer.loads(token)) if token.isascii() else None
        except (BadData, TypeError):
            return None
