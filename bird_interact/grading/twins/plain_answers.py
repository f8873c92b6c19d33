"""Whether an answer is written so plainly that its literals are all that it could list rows with.

    WHERE cents >= 6000                           is plain
    WHERE instr('...', char(bytes % 9973)) > 0    is not: each letter picks a row

There are endless ways to spell a list, so what may be used is allowed by a short list.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import literals, operations, without_comments

_SIGNS = frozenset({"+", "-", "*", "/", "true", "false"})
_MOST_OWN_SIGNS = 12
_FREE_LITERALS, _LITERALS_TO_SPELL = 8, 2
_TELLS_NOTHING = re.compile(
    r"(\d|10+)(\.0*)?|'(|\W|day|week|month|quarter|year|%Y(-%[mdW]){0,2}|YYYY(-(MM|DD|Q)){0,2})'"
)
_SCALE = re.compile(
    r"(?:[*/,]|\b(?:then|else|select))\s*(?:0|10*)(?:\.0*)?(?![\w.])|,\s*\d\s*\)|\bby\s+\d(?:\s*,\s*\d)*\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"(?<![\w.'-])(?:\d|10+)(?:\.0*)?(?![\w.'])|(?<=-)\d(?![\w.'])")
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


class OwnConstants(NamedTuple):
    """What an answer has, beyond the solution, to pick rows with."""

    written: Counter[str]
    spelled: int  # how many more its digits, or its sheer size, could stand for
    digits: int  # those that are no scale, place or position; a few can spell one row


def own_constants(answer: str, solution: str, dialect: Dialect, names: Collection[str]) -> OwnConstants | None:
    """None if the answer is not plain. `names` are those of the tables and columns, in lower case."""
    used = operations(answer, dialect) - operations(solution, dialect)
    if not used.keys() <= _PLAIN or sum(used[sign] for sign in _SIGNS) > _MOST_OWN_SIGNS:
        return None
    theirs, ours = literals(answer, dialect), literals(solution, dialect)
    own = theirs.keys() - ours.keys()
    written = {text for text in own if not _TELLS_NOTHING.fullmatch(text) and text[1:-1].lower() not in names}
    # Enough literals that tell nothing can spell any constant: (4 * 10 + 9) * 10.
    by_digits = max(0, (theirs - ours).total() - len(written) - _FREE_LITERALS) // _LITERALS_TO_SPELL
    texts = [without_comments(sql, dialect) for sql in (answer, solution)]
    by_size = [
        (len(part.findall(texts[0])) - len(part.findall(texts[1])) - free) // each for part, free, each in _PARTS
    ]
    digits = [len(_DIGIT.findall(_SCALE.sub(" ", text))) for text in texts]
    return OwnConstants(
        Counter({text: theirs[text] for text in written}), by_digits + max(0, *by_size), digits[0] - digits[1]
    )
