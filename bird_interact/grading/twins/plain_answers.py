"""Whether an answer is written so plainly that its literals are all that it could list rows with.

    WHERE cents >= 6000                           is plain
    WHERE instr('...', char(bytes % 9973)) > 0    is not: each letter picks a row

There are endless ways to spell a list, so what may be used is allowed by a short list.
"""

from collections import Counter

_SIGNS = frozenset({"+", "-", "*", "/", "true", "false"})
_MOST_OWN_SIGNS = 12
# fmt: off
_PLAIN = _SIGNS | frozenset(
    """select from where having join on using as in exists and or not by when then else case between over filter
    distinct union all except intersect any set is with lateral group
    count sum avg min max total rank dense_rank row_number lag lead round abs floor ceil cast coalesce ifnull nullif iif
    numeric decimal varchar lower upper trim substr substring left json_extract -> ->>
    date datetime time strftime julianday extract date_trunc date_part to_char age now""".split()  # noqa: SIM905
)
# fmt: on


def is_plain(answer: Counter[str], solution: Counter[str]) -> bool:
    """Given the operations of each. The answer may use whatever the solution does, as often."""
    own = answer - solution
    return own.keys() <= _PLAIN and sum(own[sign] for sign in _SIGNS) <= _MOST_OWN_SIGNS
