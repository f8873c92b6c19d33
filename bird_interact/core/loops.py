"""Keeping what was made on one event loop from being used on another."""

from bird_interact.core.errors import InputError


class OneLoop:
    def __init__(self) -> None:
        self._loop: object | None = None

    def check(self, running: object) -> None:
        self._loop = self._loop or running
        if running is not self._loop:
            raise InputError(
                "an Environment and its episodes belong to the event loop that first used them; "
                "from threads or other loops, use SyncEnvironment"
            )

    def release(self) -> None:
        self._loop = None
