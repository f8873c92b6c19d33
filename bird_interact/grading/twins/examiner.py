"""What choosing twins, and judging on them, need to know of a phase."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from bird_interact.core.ports import Session
from bird_interact.core.results import Result
from bird_interact.grading.twins.drafts import Draft

NOTHING = "nothing"
_OVERFLOW = re.compile("overflow|out of range", re.IGNORECASE)


class Difference(NamedTuple):
    text: str
    timed_out: bool = False
    checks: tuple[str, ...] = ()  # the statements that show it once either side has run
    start: Draft | None = None  # the rows to start from, where those add the rest
    is_sure: bool = True  # else it was found in haste, and ties or formatting might excuse it
    may_be_inherited: bool = True  # from values that phase 1 left; never so for what a rule takes or refuses


class Refusal(NamedTuple):
    draft: Draft
    difference: Difference


class Examiner(Protocol):
    """The solution of one phase, in the state that it starts from."""

    @property
    def is_slow(self) -> bool:
        """Whether each answer needs the twin loaded afresh."""

    async def signature(self, draft: Draft) -> Hashable | None:
        """What the solution gives on the twin: `NOTHING`, a value that stands for its result, or None if it fails."""

    async def is_decided(self, draft: Draft) -> bool:
        """Whether the solution could give nothing else there."""

    async def differences(self, jobs: Sequence[tuple[Draft, str]], is_hasty: bool = False) -> list[Difference | None]:
        """How each answer differs from the solution on its twin. None also where the solution is undecided.

        With `is_hasty`, a difference may be one that is not sure.
        """


async def is_refuted(examiner: Examiner, drafts: Sequence[Draft], sql: str) -> bool:
    for draft in drafts:
        if any(await examiner.differences([(draft, sql)])):
            return True
    return False


async def replay_on_twin(session: Session, history: Sequence[str]) -> str | None:
    """A step that does not suit the twin's rows is passed over, and its error returned."""
    error = None
    for sql in history:
        error = (await session.run(sql, 0)).error or error
        await session.start_afresh()  # on the real data, each step's session has ended
    return error


def failure_on(draft: Draft, result: Result) -> Difference | None:
    """An answer need not be ready for numbers far beyond the real ones."""
    if draft.is_extreme and _OVERFLOW.search(result.error or ""):
        return None
    return Difference(f"the answer fails: {result.error}", result.timed_out)
