"""Words reduced so that plurals, abbreviations and near synonyms meet."""

import re
from functools import lru_cache

_FILLER = frozenset(
    """a an the of to in on by for and or is are was were be been do does did you your i me my we our us it its that
    this these those what which how when who where why mean means meant should would can could will with as at from
    each per please them they their there s t if so than then have has had want like any all one ones only just
    exactly use about into not no but also""".split()  # noqa: SIM905
)
_ALIKE = (
    "high higher large larger big bigger expensive pricey costly heavy long longer lengthy elevated great",
    "low lower small smaller cheap inexpensive short shorter little",
    "top best leading highest biggest largest greatest",
    "bad poor worst problematic faulty",
    "recent latest newest new lately recency",
    "old early earlier earliest oldest",
    "usual default standard normal typical customary habitual",
    "important importance matter significant significance",
    "segment group category kind type class classify classification bucket tier band",
    "customer client buyer",
    "employee staff worker emp",
    "price cost",
    "order sort sequence arrange",
    "few handful several",
    "frequent frequency freq often",
    "quantity qty",
    "amount amt",
    "average avg",
    "number num",
    "percent percentage pct",
    "index idx",
    "department dept",
    "temperature temp",
    "kilometre kilometer km",
    "duration length",
    "date day",
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z]{2})|\d+|[^\W\d_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ly|(?<![su])s)$")
_CUT_SHORT = 5
_ROOT_LETTERS = 6  # enough to tell words apart, and few enough to join "reliable" to "reliability"


def _root(word: str) -> str:
    bare = _ENDING.sub("", _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word)))
    return re.sub(r"(?<=\w{3})e$|(?<=([a-z]))\1$", "", bare)[:_ROOT_LETTERS]


_MEANING = {_root(word): _root(line.split()[0]) for line in _ALIKE for word in line.split()}


@lru_cache(maxsize=8192)
def _meaning(word: str) -> str:
    root = _root(word)
    return _MEANING.get(root, root)


def meanings(text: str) -> frozenset[str]:
    """Identifiers count as their words: `UnitPrice` is "unit price"."""
    return frozenset(_meaning(word) for word in map(str.lower, _WORD.findall(text)) if word not in _FILLER)


def initials(name: str) -> str:
    return "".join(word[0] for word in _WORD.findall(name) if word.lower() not in _FILLER).upper()


def meeting(asked: frozenset[str], written: frozenset[str]) -> frozenset[str]:
    """The words of a question that are among these, also as a name cuts them short: "weather" in `WeathProfile`."""
    starts = {word[:_CUT_SHORT] for word in written if len(word) >= _CUT_SHORT}
    return frozenset(word for word in asked if word in written or word[:_CUT_SHORT] in starts)
