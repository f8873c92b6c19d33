"""Deciding when a run should start no more episodes."""

from collections import deque

from bird_interact.core.record import Record
from bird_interact.runs.episode_summary import is_settled, user_usage

_IN_A_ROW = 5
# A dead user model fails only the episodes that ask, so failures need not come in a row.
_RECENT, _OF_RECENT = 30, 10


class Watchdog:
    def __init__(self, token_cap: int | None) -> None:
        self._token_cap, self._tokens = token_cap, 0
        self._lost: deque[bool] = deque(maxlen=_RECENT)
        self.reason: str | None = None

    def count_tokens(self, record: Record) -> None:
        self._tokens += record.agent.usage.tokens + user_usage(record).tokens
        if self._token_cap and self._tokens >= self._token_cap:
            self.reason = f"{self._tokens:,} tokens are spent, and --max-tokens-spent is {self._token_cap:,}"

    def observe(self, record: Record) -> None:
        self.count_tokens(record)
        self._lost.append(not is_settled(record) and not record.injected_faults)
        if self._lost[-1] and record.failure:
            in_a_row = list(self._lost)[-_IN_A_ROW:].count(True) == _IN_A_ROW
            if in_a_row or sum(self._lost) >= _OF_RECENT or record.failure.is_setup_error:
                self.reason = record.failure.message
