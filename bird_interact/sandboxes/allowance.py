"""The time that one submission may take in all, on the real data and on twins."""

from bird_interact.core.results import Result

_CROWDED_TIMEOUTS, _UNCROWDED_TIMEOUTS = 1, 4
_FREE_SECONDS = 0.025  # of each statement: hundreds of probes take that long whatever the answer is


class Allowance:
    """A busy machine slows any answer down, so it is refused only for what it takes with a core to itself."""

    def __init__(self, statement_seconds: float) -> None:
        self.statement_seconds = statement_seconds
        self.is_crowded = True
        self._left = _CROWDED_TIMEOUTS * statement_seconds

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def charge(self, seconds: float, statements: int) -> None:
        self._left -= max(0, seconds - statements * _FREE_SECONDS)

    def leave_the_crowd(self) -> None:
        if self.is_crowded:
            self.is_crowded, self._left = False, _UNCROWDED_TIMEOUTS * self.statement_seconds

    def refusal(self) -> Result:
        seconds = _UNCROWDED_TIMEOUTS * self.statement_seconds
        return Result(error=f"the answer was stopped after {seconds:g} seconds in all", timed_out=True)
