"""Mechanical checks of text for what it must not give away, or get wrong."""

import re
from decimal import Decimal
from functools import lru_cache

from bird_interact.core.database import Knowledge
from bird_interact.core.dialect import Dialect
from bird_interact.sql.lexer import essence
from bird_interact.users.matching import stems

_TOKEN = re.compile(r"\w+(?:\.\d+)?|[^\w\s]")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_LATEX_COMMAND = re.compile(r"\\[a-zA-Z]+")
_CLAUSE_WORDS = frozenset(
    {"select", "from", "where", "join", "having", "group", "order", "limit", "set", "filter", "case"}
)
_PROSE_MARKS = frozenset(",.'-")
_RUN = 4  # this many tokens of the solution in a row are a quotation, if they look like code
_LONG_RUN = 8  # and this many are one even if they could be prose
_STATEMENT = re.compile(
    r"```|\bSELECT\b.{1,300}\bFROM\b|\b(?:GROUP|ORDER|PARTITION) BY\b|\b(?:INSERT INTO|DELETE FROM|CASE WHEN)\b"
    r"|\bUPDATE \w+ SET\b|\b(?:CREATE|ALTER) (?:OR REPLACE )?(?:TABLE|VIEW|FUNCTION|TRIGGER|INDEX)\b"
    r"|(?i:\bcount\(\*\))",
    re.DOTALL,
)
_SURELY_CODE = re.compile(r"[<>=*]|^\s*(?:select|update|delete|with)\b", re.IGNORECASE)
_END_OF_FORMULA = re.compile(r", where\b|(?<=[a-z$])\. ")
# The share of a definition's wording that gives it away.
_SHARE_WITHOUT_NUMBERS = 0.8
_SHARE_WITH_ONE_NUMBER = 0.4  # each further number is evidence too, so this is divided among them
_SHARE_WHEN_CLOSE = 0.9
_FEWEST_WORDS = 3  # a definition of fewer, and without numbers, turns up by chance

_MAKES_A_RATIO = re.compile(r"/|\bavg ?\(|percent_rank|cume_dist")
_TIMES_100 = re.compile(
    r"(?<![\w.])100(\.0*)?(?![\d.])\S* \)? ?\*"  # 100.0 * x, and 100::numeric * x
    r"|(?<![\w.])100(\.0*)?\*"  # 100*x
    r"|\* ?\(? ?100(?!\d)"  # x * 100
)
_ALREADY_IN_PERCENT = re.compile(r"percent(?!ile|_rank)|pct|/ ?100(?!\d)")
_PERCENT = re.compile(r"(\d+(?:\.\d+)?)?\s?(%|\bper ?cent(?:age)?s?\b)", re.IGNORECASE)
_DENIED = re.compile(r"\b(not|no|never|n't|rather than|instead of)\b[^.,;]{0,30}$", re.IGNORECASE)


def _runs(tokens: list[str], length: int) -> set[tuple[str, ...]]:
    return {tuple(tokens[start : start + length]) for start in range(len(tokens) - length + 1)}


def _looks_like_code(token: str) -> bool:
    is_operator = not token[0].isalnum() and token not in _PROSE_MARKS
    return is_operator or "_" in token


def _shared_clauses(said: list[str], hidden: list[str], length: int) -> list[tuple[str, ...]]:
    shared = _runs(said, length) & _runs(hidden, length)
    return [run for run in shared if _CLAUSE_WORDS.intersection(run)]


@lru_cache(maxsize=256)
def _code_of(solution: str, dialect: Dialect) -> str:
    return " ".join(essence(solution, dialect)).lower()


@lru_cache(maxsize=1024)
def shows_sql(reply: str, solution: str, dialect: Dialect) -> bool:
    """Whether a reply is written in SQL, or quotes a clause of the solution in any case. A formula alone is not SQL."""
    if _STATEMENT.search(reply):
        return True
    said = _TOKEN.findall(reply.lower())
    hidden = _TOKEN.findall(_code_of(solution, dialect))
    quotes_all_of_it = len(hidden) >= _RUN and tuple(hidden) in _runs(said, len(hidden))
    if quotes_all_of_it or _shared_clauses(said, hidden, _LONG_RUN):
        return True
    return any(_looks_like_code(token) for run in _shared_clauses(said, hidden, _RUN) for token in run)


def is_sql(text: str, solution: str, dialect: Dialect) -> bool:
    """Stricter than `shows_sql`: prose that happens to run along the solution is not SQL."""
    return bool(_STATEMENT.search(text) or (_SURELY_CODE.search(text) and shows_sql(text, solution, dialect)))


def numbers(text: str) -> set[Decimal]:
    return set(map(Decimal, _NUMBER.findall(text)))


@lru_cache(maxsize=1024)
def reveals(text: str, entry: Knowledge, closely: bool = False) -> bool:
    """Whether `text` holds an entry's definition, word for word or, unless `closely`, reworded around its numbers."""
    definition = _LATEX_COMMAND.sub(" ", entry.definition or entry.description)
    # A formula's own sentence is what matters; a remark after it may be left out.
    formula = _END_OF_FORMULA.split(definition)[0]
    return any(_restates(text, part, entry.knowledge, closely) for part in {definition, formula})


def _restates(text: str, definition: str, name: str, closely: bool) -> bool:
    # The entry's name is no secret, and 0 and 1 are in every other formula.
    figures = numbers(definition) - {Decimal(0), Decimal(1)}
    if not figures.issubset(numbers(text)):
        return False
    wording = {stem for stem in stems(definition) - stems(name) if not stem.isdigit()}
    if not wording:
        return False
    share = len(wording & stems(text)) / len(wording)
    if not figures:
        return len(wording) >= _FEWEST_WORDS and share >= _SHARE_WITHOUT_NUMBERS
    needed = _SHARE_WHEN_CLOSE if closely else _SHARE_WITH_ONE_NUMBER / len(figures)
    return share >= needed


def _returns_a_fraction(code: str) -> bool:
    if _TIMES_100.search(code) or _ALREADY_IN_PERCENT.search(code):
        return False
    return _MAKES_A_RATIO.search(code) is not None


def calls_a_fraction_a_percentage(reply: str, solution: str, dialect: Dialect) -> bool:
    code = _code_of(solution, dialect)
    if not _returns_a_fraction(code):
        return False
    for mention in _PERCENT.finditer(reply):
        figure = mention[1]
        names_a_threshold = figure is not None and Decimal(figure) / 100 in numbers(code)  # "80%" for > 0.8 is true
        just_before = reply[max(0, mention.start() - 50) : mention.start()]
        if not names_a_threshold and not _DENIED.search(just_before):
            return True
    return False
