"""Whether an answer is written so plainly that its literals are all that it could list rows with.

    WHERE cents >= 6000                           is plain
    WHERE instr('...', char(bytes % 9973)) > 0    is not: each letter picks a row

There are endless ways to spell a list, so what may be used is allowed by a short list.
"""

import re
from collections import Counter

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import without_comments

_SIGNS = frozenset({"+", "-", "*", "/", "true", "false"})
_MOST_OWN_SIGNS = 12
# Each with how many more than the solution has are free, and how many beyond those could pick out one row.
_PARTS = [
    (re.compile(r"\b(?:select|table)\b", re.IGNORECASE), 2, 1),  # (SELECT count(*) FROM three, three) is 9
    (re.compile(r"\b(?:and|or|when|nullif|iif|except|intersect|filter)\b", re.IGNORECASE), 6, 2),
    (re.compile(r"[<>=]+|\b(?:in|is|between|like)\b", re.IGNORECASE), 10, 2),
    (re.compile(r"\("), 16, 4),
    (re.compile(r"\w+"), 160, 20),
]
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


def surplus_of(answer: str, solution: str, dialect: Dialect) -> int:
    """How many constants its sheer size could stand for. A list can be written with no literal at all."""
    texts = [without_comments(sql, dialect) for sql in (answer, solution)]
    counts = [(len(part.findall(texts[0])) - len(part.findall(texts[1])) - free, each) for part, free, each in _PARTS]
    return max(0, *(count // each for count, each in counts))
