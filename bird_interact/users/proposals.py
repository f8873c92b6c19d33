"""Whether a reading that a question proposes is the right one. A wrong yes or no misleads, so doubt gives neither.

the point     WHERE status = 'Dormant'
no            Should I take status = 'Inactive'?
yes           Does it mean status = 'Dormant'?
neither       Is it 'Dormant' or 'Inactive'?
"""

import re
from dataclasses import dataclass
from decimal import Decimal

from bird_interact.users.fragments import nest
from bird_interact.users.leaks import numbers
from bird_interact.users.plain_sql import KEYWORDS
from bird_interact.users.points import Point
from bird_interact.users.readings import alias_of, names_in, of_form
from bird_interact.users.vocabulary import meanings

_POLAR = re.compile(
    r"(?:^|[,:;.\"] ?|- )(?:should|shall|do|does|is|are|can i|may i|am i|would|will)\b"
    r"|\b(?:right|correct|ok|okay)\?|^i(?: am|'m| will|'ll| plan| intend| assume| take| read)",
    re.IGNORECASE,
)
_OPEN = re.compile(r"(?:^|, )(?:what|which|how|where|who)\b", re.IGNORECASE)
_SET_ASIDE = re.compile(
    r"\((?:e\.g|i\.e|for example)[^)]*\)|,? (?:rather than|as opposed to|instead of|and not|i\.e\.|without) .*", re.I
)
_ALTERNATIVES = re.compile(
    r"(?:,| ) ?or (?!(?:more|less|fewer|higher|lower|above|below|later|earlier|greater)\b(?! (?:than )?\D?\d)|equal)",
    re.IGNORECASE,
)
_NAME = re.compile(r"`(?:\w+\.)?([A-Za-z_]\w*)`|\b(?:\w{3,}\.(?=[a-z]\w{3})|(?=[a-zA-Z]+_\w|[a-z]+[A-Z]))(\w+)")
_TEXT = re.compile(r"(?<!\w)'([^']{1,60})'(?!\w)")
_INITIALS = re.compile(r"\b[A-Z]{3,5}\b")
_NO_INITIALS = frozenset(
    ["AND", "NOT", "NULL", "SUM", "AVG", "MAX", "MIN", "SQL", "JSON", "DESC", "ASC", "USD", "JOIN"]
)
# For each choice, its ways: how a question says it, and how SQL does.
_CHOICES = (
    {
        r"descending|highest first|largest first|high\w* to low|\bdesc\b": r"\bdesc\b",
        r"ascending|lowest first|smallest first|low\w* to high|\basc\b": r"order by(?!.*\bdesc\b)",
    },
    {r"\baverage|\bmean of": r"\bavg ?\(|/ ?count", r"\bsum\b|\btotal of|add up": r"\bsum ?\("},
    {
        r"at least|or (?:more|higher|above|later|greater)|>=|≥|on or after": r">=",
        r"at most|or (?:less|fewer|lower|below)|<=|≤": r"<=",
        r"(?<!or )\b(?:above|over|(?:more|greater|higher) than|exceed\w*|after) \D{0,3}\d|>(?!=)": r"(?<![->])>[^=>]",
        r"(?<!or )\b(?:below|under|(?:less|fewer|lower) than|before) \D{0,3}\d|<(?!=)": r"<(?![=>])",
    },
)
_ROUNDING = re.compile(r",\s*\d\s*\)(?=\s*(?:AS\b|$))")
_NEGATION = re.compile(r"\b(?:not|no|never|none|except|exclud\w+|neither)\b(?! other)|n't|<>|!=", re.IGNORECASE)
_COMPOUND = re.compile(r"\b(?:and|or|not|select|case|sum|avg|count)\b|<>|!=|[*/+]|\s-\s")
_UNIT = re.compile(r"\d ?(?:%|k\b|(?:second|minute|hour|day|week|month|year|thousand|million|cent|percent|km|kg)s?\b)")
_LEAD_IN = re.compile(r"\b(?:question|point|item|part|step|phase) \d+", re.IGNORECASE)
_NO_MORE = re.compile(r"\b(?:just|simply|only|alone|plain|as stored)\b", re.IGNORECASE)
_LETTERS_OF_A_COLUMN = 8  # a shorter name may be an ordinary word
_WORDS_FOR = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "ten": "10", "twenty": "20"}


def verdict(question: str, point: Point, entry: Point | None, schema: str) -> bool | None:
    """`entry` is the definition that the point stands for. The term's own words propose nothing."""
    if not _POLAR.search(question) or _OPEN.search(question):
        return None
    item = point.ambiguities[0]
    is_of_decimals = item.type == "decimal_ambiguity"
    sql = (of_form(item, nest(item.sql_snippet)) if is_of_decimals else _ROUNDING.sub(")", item.sql_snippet)).lower()
    said = _SET_ASIDE.sub("", re.sub(re.escape(point.term), "it", question, flags=re.IGNORECASE))
    said = _LEAD_IN.sub("", said)
    if _ALTERNATIVES.search(_TEXT.sub("", said).replace(" or ", " ", int(" or " in sql or " in (" in sql))):
        return None
    said = re.sub(rf"\b(?:{'|'.join(_WORDS_FOR)})(?= decimal| digit|\W*$)", lambda found: _WORDS_FOR[found[0]], said)
    names = f"{point.term} {entry.term if entry else ''} {alias_of(item.sql_snippet)} {item.answer}".lower()
    reading = _Reading.of(said, sql, names_in(schema))
    if _steps(said, sql) == _steps(sql, sql) and len(_steps(sql, sql)) > 2 and not _NEGATION.search(f"{said} {sql}"):
        return True
    if _NEGATION.search(said) or reading.may_be_the_same(sql):
        return None
    if reading.is_contradicted(f"{sql} {names}"):
        return False
    if reading.initials and all(re.search(rf"(?<![a-z]){word}(?![a-z])", names) for word in reading.initials):
        return None if reading.figures or reading.texts or reading.columns else True
    if reading.lacks_a_constant(sql) or (reading.is_all and _columns_in(sql, schema) - reading.words):
        is_whole = reading.figures or reading.texts or reading.is_all or (reading.columns and re.search("[*/]", said))
        return False if is_whole and not reading.initials else None
    return True if reading.says_all(sql, names) else None


def _steps(text: str, sql: str) -> list[str]:
    """The columns, constants and signs of a formula or a condition, in their order."""
    columns = set(re.findall(r"\b[a-z]\w+\b(?![.(])", _TEXT.sub("", re.sub(r"\bas \w+", "", sql)))) - KEYWORDS
    tokens = re.findall(r"'[^']*'|\d+(?:\.\d+)?|\w+\(?|[<>]=?|[-+*/=]", re.sub(r"\b\w+\.(?=[a-z])", "", text.lower()))
    return [token for token in tokens if token in columns | {"and", "or"} or not token.isidentifier()]


def _columns_in(sql: str, schema: str) -> set[str]:
    """Not the documents that only hold a field, nor tables."""
    named = re.findall(r"\b([a-z]\w{3,})\b(?![.(]| ?->|, ?'\$)", re.sub(r"\b(?:as|from|join) \w+", "", sql))
    return set(named) & names_in(schema) - KEYWORDS


@dataclass(frozen=True)
class _Reading:
    """What a question proposes."""

    text: str
    words: set[str]
    figures: set[Decimal]
    texts: set[str]
    columns: set[str]
    initials: set[str]
    ways: list[bool]  # for each direction, aggregate or comparison that it names, whether the SQL has that
    is_all: bool  # it names columns, and says that there is no more to it

    @classmethod
    def of(cls, said: str, sql: str, schema_names: frozenset[str]) -> "_Reading":
        figures = numbers(re.sub(r"(?<=\d),(?=\d{3})", "", said))
        words = set(re.findall(r"\w+", said.lower()))
        columns = {(quoted or bare).lower() for quoted, bare in _NAME.findall(said)}
        ways = [
            re.search(in_sql, sql) is not None
            for choice in _CHOICES
            for in_words, in_sql in choice.items()
            if re.search(in_words, said, re.IGNORECASE) and any(re.search(other, sql) for other in choice.values())
        ]
        names_a_column = columns or any(len(word) >= _LETTERS_OF_A_COLUMN for word in words & schema_names)
        return cls(
            said.lower(),
            words,
            {figure / 100 if figure / 100 in numbers(sql) and "%" in said else figure for figure in figures},
            {text.lower() for text in _TEXT.findall(said)},
            columns,
            {word.lower() for word in _INITIALS.findall(said) if word not in _NO_INITIALS},
            ways,
            bool(names_a_column and _NO_MORE.search(said)),
        )

    def is_contradicted(self, known: str) -> bool:
        has_other_constants = self.figures - numbers(known) - {0, 1, 100} or any(t not in known for t in self.texts)
        has_other_columns = self.columns and not any(column in known for column in self.columns)
        return bool(has_other_constants or has_other_columns or not all(self.ways))

    def may_be_the_same(self, sql: str) -> bool:
        """Other figures may say the same: in another unit, or as "15 or more" for "over 14"."""
        others, ours = self.figures - numbers(sql), numbers(sql)
        is_next = not all(self.ways) and any(abs(figure - own) == 1 for figure in others for own in ours)
        return bool(others) and (is_next or _UNIT.search(self.text) is not None)

    def lacks_a_constant(self, sql: str) -> bool:
        texts = [text for text in _TEXT.findall(sql) if text[:1] != "$"]
        lacks_a_number = numbers(_TEXT.sub("", sql)) - self.figures - {0, 1}
        return bool(lacks_a_number) or any(text.strip("%") not in self.text for text in texts)

    def says_all(self, sql: str, names: str) -> bool:
        """Only of a single test, count or order. More must be said step by step."""
        if self.initials or any(column not in f"{sql} {names}" for column in self.columns):
            return False
        counted = re.search(r"\d ([a-z]+)", self.text)  # as in "20 loans"
        if _COMPOUND.search(sql) or (counted and not meanings(counted[1]) <= meanings(f"{sql} {names} more less")):
            return False
        if self.columns and any(name not in self.text for name in re.findall(r"\b\w+\.\"?([a-z]\w*)", sql)):
            return False
        key = re.search(r"\bby (.+?)(?:,|\?|$)", self.text) if "order by" in sql else None
        if "order by" in sql and ("," in sql or (key and not meanings(key[1]) <= meanings(f"{sql} {names}"))):
            return False
        return bool(self.figures or self.texts or self.columns or self.ways)
