"""Mechanical checks of text for what it must not give away, or get wrong."""

import re
from decimal import Decimal

from bird_interact.core.database import EngineName, Knowledge
from bird_interact.sql.lexer import essence
from bird_interact.users.matching import stems

_TOKEN = re.compile(r"\w+(?:\.\d+)?|[^\w\s]")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_LATEX_COMMAND = re.compile(r"\\[a-zA-Z]+")
_CLAUSE_WORDS = frozenset(
    {"select", "from", "where", "join", "having", "group", "order", "limit", "set", "filter", "case"}
)
_PROSE_MARKS = frozenset(",.'-")
_RUN = 4
_LONG_RUN = 8
_STATEMENT = re.compile(
    r"```|\bSELECT\b.{1,300}\bFROM\b|\b(?:GROUP|ORDER|PARTITION) BY\b|\b(?:INSERT INTO|DELETE FROM|CASE WHEN)\b"
    r"|\bUPDATE \w+ SET\b|\b(?:CREATE|ALTER) (?:OR REPLACE )?(?:TABLE|VIEW|FUNCTION|TRIGGER|INDEX)\b"
    r"|(?i:\bcount\(\*\))",
    re.DOTALL,
)
_PERCENT = re.compile(r"(\d+(?:\.\d+)?)?\s?(%|\bper ?cent(?:age)?s?\b)", re.IGNORECASE)
_DENIED = re.compile(r"\b(not|no|never|n't|rather than|instead of)\b[^.,;]{0,30}$", re.IGNORECASE)


def _runs(tokens: list[str], length: int) -> set[tuple[str, ...]]:
    return {tuple(tokens[start : start + length]) for start in range(len(tokens) - length + 1)}


def shows_sql(reply: str, solution: str, engine: EngineName) -> bool:
    """Whether a reply is written in SQL, or quotes a clause of the solution in any case. A formula alone is not SQL."""
    if _STATEMENT.search(reply):
        return True
    said, hidden = (_TOKEN.findall(text.lower()) for text in (reply, " ".join(essence(solution, engine))))

    def is_code(run: tuple[str, ...]) -> bool:
        unlike_prose = any("_" in token or not (token[0].isalnum() or token in _PROSE_MARKS) for token in run)
        return not _CLAUSE_WORDS.isdisjoint(run) and (unlike_prose or len(run) == _LONG_RUN)

    whole = len(hidden) >= _RUN and tuple(hidden) in _runs(said, len(hidden))
    return whole or any(
        is_code(run) for length in (_RUN, _LONG_RUN) for run in _runs(said, length) & _runs(hidden, length)
    )


def numbers(text: str) -> set[Decimal]:
    return set(map(Decimal, _NUMBER.findall(text)))


def reveals(text: str, entry: Knowledge, closely: bool = False) -> bool:
    """Whether `text` holds an entry's definition, word for word or, unless `closely`, reworded around its numbers."""
    definition = _LATEX_COMMAND.sub(" ", entry.definition or entry.description)
    # A formula's own sentence is what matters; a remark after it may be left out.
    for part in {definition, re.split(r", where\b|(?<=[a-z$])\. ", definition)[0]}:
        figures = numbers(part) - {Decimal(0), Decimal(1)}
        wording = {stem for stem in stems(part) - stems(entry.knowledge) if not stem.isdigit()}
        share = len(wording & stems(text)) / len(wording) if wording else 0
        if (
            (figures <= numbers(text) and share >= (0.9 if closely else 0.4 / len(figures)))
            if figures
            else (len(wording) >= 3 and share >= 0.8)
        ):
            return True
    return False


def calls_a_fraction_a_percentage(reply: str, solution: str, engine: EngineName) -> bool:
    code = " ".join(essence(solution, engine)).lower()
    makes_a_ratio = re.search(r"/|\bavg ?\(|percent_rank|cume_dist", code)
    scales_it = re.search(r"(?<![\w.])100(\.0*)?(?![\d.])\S* \)? ?\*|(?<![\w.])100(\.0*)?\*|\* ?\(? ?100(?!\d)", code)
    already_in_percent = re.search(r"percent(?!ile|_rank)|pct|/ ?100(?!\d)", code)
    if not makes_a_ratio or scales_it or already_in_percent:
        return False
    for mention in _PERCENT.finditer(reply):
        names_a_threshold = mention[1] and Decimal(mention[1]) / 100 in numbers(code)  # "80%" for > 0.8 is true
        if not names_a_threshold and not _DENIED.search(reply[max(0, mention.start() - 50) : mention.start()]):
            return True
    return False
