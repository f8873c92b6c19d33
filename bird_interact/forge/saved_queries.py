"""A team's saved queries as tasks. Their constants, and the terms that their questions name, become the doubts.

-- Which customers spent more than 500?         Which customers spent more than a certain amount?
SELECT name FROM customers WHERE spent > 500
"""

import contextlib
import re
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field
from sqlglot import exp

from bird_interact.core.errors import InputError
from bird_interact.core.text import NUMBER_WORDS
from bird_interact.datasets.files import read_objects, read_text, validated
from bird_interact.engines.registry import BENCHMARK_ENGINE
from bird_interact.forge import expressions as e
from bird_interact.forge.designs import Design, PhaseDesign
from bird_interact.forge.levels import difficulty
from bird_interact.forge.own_terms import UnusableError, refuse_unknown_columns
from bird_interact.forge.phrases import Phrases
from bird_interact.forge.plans import Saved
from bird_interact.forge.prose import constant
from bird_interact.forge.stock import Stock, rounded
from bird_interact.sql.lexer import spans, split
from bird_interact.sql.rewriting import Node, last_query, parse
from bird_interact.users.leaks import numbers

_LEADING_COMMENTS = re.compile(r"(?:\s*(?:--[^\n]*|/\*.*?\*/))*", re.DOTALL)
_COMPARING: dict[type, str] = {
    exp.GT: "above", exp.GTE: "at least", exp.LT: "below", exp.LTE: "at most",
    exp.EQ: "equal to", exp.NEQ: "other than",
}  # fmt: skip
_COMPARING_DAYS: dict[type, str] = {exp.GT: "after", exp.GTE: "on or after", exp.LT: "before", exp.LTE: "on or before"}
_DAY = re.compile(r"[12]\d{3}-\d\d-\d\d")
_FACTORS = (0.25, 0.4, 0.5, 0.6, 0.75, 1.25, 1.5, 2, 2.5, 3)
_MOST_DOUBTS = 5
_TOKENS_FOR_A_LEVEL = 30
_YEARS = range(1900, 2101)
_OF_A_YEAR = re.compile(r"year|\byr|%Y|yyyy|season", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"\d{0,12}\.?\d{1,9}")
_FIGURES: dict[type, str] = {exp.Sum: "total", exp.Avg: "average", exp.Min: "lowest", exp.Max: "highest"}


@dataclass(frozen=True)
class SavedQuery:
    place: str
    question: str
    sql: str


class _Row(BaseModel):
    question: str = ""
    sql: str = Field(validation_alias=AliasChoices("sql", "query", "SQL"))


def read_saved_queries(path: Path) -> list[SavedQuery]:
    files = (
        sorted(file for file in path.rglob("*") if file.suffix.lower() in (".sql", ".jsonl", ".json"))
        if path.is_dir()
        else [path]
    )
    found: list[SavedQuery] = []
    for file in files:
        if file.suffix.lower() in (".jsonl", ".json"):
            rows = [(place, validated(_Row, row, place)) for place, row in read_objects(file)]
            found += [
                SavedQuery(place, " ".join(row.question.split()), row.sql.strip().rstrip(";")) for place, row in rows
            ]
        else:
            found += _in_a_script(file)
    if not found:
        raise InputError(
            f"{path} holds no query; give .sql files with the question in a comment above each, or JSON lines"
        )
    return found


def _in_a_script(file: Path) -> list[SavedQuery]:
    text, found, start = read_text(file).replace("\r\n", "\n"), [], 0
    ends = [
        span.start for span in spans(text, BENCHMARK_ENGINE.dialect) if span.kind == "mark" and text[span.start] == ";"
    ]
    for end in [*ends, len(text)]:
        comments = _LEADING_COMMENTS.match(text, start, end)
        assert comments
        if sql := text[comments.end() : end].strip():
            last = re.split(r"\n\s*\n", comments[0].strip())[-1]  # an earlier paragraph is the file's own heading
            question = re.sub(
                r"^(?:question|q):\s*", "", " ".join(re.sub(r"--+|/\*+|\*+/", " ", last).split()), flags=re.I
            )
            found.append(
                SavedQuery(f"{file}, line {1 + text.count(chr(10), 0, text.index(sql, comments.end()))}", question, sql)
            )
        start = end + 1
    return found


def _is_named(term: e.Term, question: str) -> bool:
    name = r"[\s-]+".join(f"{re.escape(word)}(?:e?s)?" for word in term.name.split())
    is_abbreviated = bool(term.short) and term.short in re.findall(r"\w+", question)
    return is_abbreviated or re.search(rf"(?<!\w){name}(?!\w)", question, re.IGNORECASE) is not None


def _is_a_year(value: Decimal | str, side: Node) -> bool:
    return str(value).isdecimal() and int(value) in _YEARS and bool(_OF_A_YEAR.search(side.sql()))


class _Vaguener:
    def __init__(self, saved: SavedQuery, stock: Stock, phrases: Phrases) -> None:
        self._stock, self._phrases, self._sql = stock, phrases, saved.sql
        self.request, self.clear, self.answers = saved.question, saved.question, dict[e.Doubt, str]()
        own = [term for terms in stock.terms.values() for term in terms if term.id in stock.own_definitions]
        self.terms = [term for term in own if _is_named(term, saved.question)]

    def hide_terms(self) -> list[e.Doubt]:
        doubts = [e.Doubt("knowledge", term.title, term) for term in self.terms]
        self.answers |= {doubt: f"{doubt.term}: {self._stock.own_definitions[doubt.meant.id]}" for doubt in doubts}
        return doubts

    def doubt(self, literal: exp.Literal) -> e.Doubt | None:
        parent = literal.parent
        if not (parent and (literal.is_string or _PLAIN_NUMBER.fullmatch(literal.name))):
            return None
        value = literal.name if literal.is_string else Decimal(literal.name)
        defined = " ".join(self._stock.own_definitions[term.id] for term in self.terms)
        if literal.name in defined if isinstance(value, str) else value in numbers(defined):
            return None
        if isinstance(parent, exp.Limit):
            side, words, answer = parent, "rows", self._phrases.say("limit", count=literal.name)
        elif type(parent) in _COMPARING and literal.arg_key == "expression" and value not in (0, 1):
            # Of a condition that cannot be put into words, only the constant is told. The question has the rest.
            side, what = parent.this, constant(e.Constant(value))
            words = "" if parent.find_ancestor(exp.Not) else self.words(side)
            relation = (_COMPARING | (_COMPARING_DAYS if _DAY.fullmatch(literal.name) else {}))[type(parent)]
            answer = self._phrases.say("means", what=f"{words} {relation} {what}" if words else what)
        else:
            return None
        others = [e.Constant(other) for other in self._others(value, side) if other != value]
        if not others or not (term := self._blur(value, words, side)):
            return None
        kind: e.DoubtKind = "intent" if isinstance(parent, exp.Limit | exp.EQ | exp.NEQ) else "semantic"
        doubt = e.Doubt(kind, term, e.Constant(value), tuple(others), parent.sql(self._stock.dialect.name).strip())
        self.answers[doubt] = answer
        return doubt

    def _columns(self, side: Node) -> list[e.Column]:
        names = {column.name.lower() for column in side.find_all(exp.Column)}
        every = [
            item for entity in self._stock.entities for item in (*entity.measures, *entity.categories, *entity.dates)
        ]
        return [
            item
            for item in every
            if isinstance(item, e.Column) and not item.path and item.name.strip('"').lower() in names
        ]

    def words(self, side: Node) -> str:
        """For a column or a plain aggregate of one. Empty for anything else."""
        side = side.unnest()
        if isinstance(side, exp.Column):
            return next((known.words for known in self._columns(side)), side.name.replace("_", " ").lower())
        if isinstance(side, exp.Count) and isinstance(side.this, exp.Star):
            return "count"
        if type(side) in _FIGURES and isinstance(side.this, exp.Column):
            return f"{_FIGURES[type(side)]} {self.words(side.this)}"
        return ""

    def _others(self, value: Decimal | str, side: Node) -> list[Decimal | str]:
        if isinstance(value, Decimal):
            if _is_a_year(value, side):
                return [value + step for step in (-2, -1, 1, 2)]
            near = [rounded(float(value) * factor, 2) for factor in _FACTORS]
            return list(dict.fromkeys(other if value % 1 else Decimal(max(1, round(other))) for other in near))
        if re.fullmatch(r"\d{4}", value):
            return [str(int(value) + step) for step in (-2, -1, 1, 2)]
        if _DAY.fullmatch(value):
            with contextlib.suppress(ValueError):
                return [str(date.fromisoformat(value) + timedelta(days)) for days in (-365, -182, -91, 91, 182)]
        columns = self._columns(side)
        return [
            text for entity in self._stock.entities for column in columns for text in entity.categories.get(column, ())
        ]

    def _blur(self, value: Decimal | str, words: str, side: Node) -> str:
        """Take the constant out of the question, or hint at one that it never had. Returns the term for it."""
        is_a_limit = isinstance(side, exp.Limit)
        forms = [re.escape(text := value if isinstance(value, str) else constant(e.Constant(value)))]
        if isinstance(value, Decimal):
            forms += [f"{value:,}", f"{(value * 100).normalize():f} ?(?:%|per ?cent)"]
            forms += [NUMBER_WORDS[int(value)]] if value in range(len(NUMBER_WORDS)) else []
        mention = re.compile(
            rf"(?<![\w.,-])[\"'$€£]?(?:{'|'.join(forms)})[\"'%]?(?![\w-]|[.,]\d)( \w{{2,}}[^\Waius]s\b)?",
            re.IGNORECASE,
        )
        found = list(mention.finditer(self.request))
        if len(found) > 1 or (not found and text[:4].isdecimal() and len(text) == 10 and text[:4] in self.request):
            return ""
        if not found:
            if not words:
                return ""
            hint, term = self._phrases.with_term("open_limit" if is_a_limit else "open_filter", x=words)
            self.request += f" {hint}"
            return term
        noun = (words or "value") if isinstance(value, str) else "number" if found[0][1] else "amount"
        noun = "year" if _is_a_year(value, side) else noun
        term = "few" if is_a_limit else f"{self._phrases.say('some')} {noun}"
        following = f" of{found[0][1]}" if noun == "number" and not is_a_limit else found[0][1] or ""
        self.request = self.request[: found[0].start()] + term + following + self.request[found[0].end() :]
        return term


def design_of(saved: SavedQuery, stock: Stock, phrases: Phrases) -> Design:
    sql, dialect = saved.sql, stock.dialect
    if not saved.question:
        raise UnusableError("it has no question; write that in a comment above it")
    if len(split(sql, dialect)) != 1 or not last_query(sql, dialect) or not (tree := parse(sql, dialect)):
        raise UnusableError("it is not one query that only reads")
    refuse_unknown_columns(tree, stock)
    vaguener = _Vaguener(saved, stock, phrases)
    hidden, pieces, position = vaguener.hide_terms(), list[str | e.Doubt](), 0
    literals = [node for node in tree.find_all(exp.Literal) if "start" in node.meta]
    doubts: dict[Node, e.Doubt | None] = {}
    for literal in sorted(literals, key=lambda node: node.meta["start"]):
        if literal not in doubts:
            # A constant that stands twice changes in both places, so both must be the same condition.
            is_one_condition = len({other.parent for other in literals if other == literal}) == 1
            has_room = len(vaguener.answers) < _MOST_DOUBTS
            doubts[literal] = vaguener.doubt(literal) if is_one_condition and has_room else None
        if doubt := doubts[literal]:
            pieces += sql[position : literal.meta["start"]], doubt
            position = literal.meta["end"] + 1
    if not vaguener.answers or len({doubt.term for doubt in vaguener.answers}) < len(vaguener.answers):
        raise UnusableError("it has no constant or term that could be left open")
    plan = Saved((*pieces, sql[position:]), bool(tree.args.get("order")), tuple(hidden))
    selected = tree.selects if isinstance(tree, exp.Query) else []
    said = [item.output_name.replace("_", " ") or vaguener.words(item) for item in selected]
    columns = "" if "*" in said or not all(said) else phrases.say("columns", columns=", ".join(said))
    first = PhaseDesign("saved_query", plan, vaguener.request, vaguener.answers, columns)
    level = difficulty().levels[min(9, len(re.findall(r"\w+|\S", sql)) // _TOKENS_FOR_A_LEVEL)]
    clear = " ".join(
        [saved.question, *(text for doubt, text in vaguener.answers.items() if doubt.kind != "knowledge"), columns]
    )
    return Design(level, first, _follow_up(plan, phrases), clear.strip())


def _follow_up(plan: Saved, phrases: Phrases) -> PhaseDesign:
    doubt = next((piece for piece in plan.pieces if isinstance(piece, e.Doubt)), None)
    if not doubt:
        counted = Saved(("SELECT COUNT(*) FROM (\n", *plan.pieces, "\n) AS result"), False, plan.terms)
        return PhaseDesign("result_based", counted, phrases.say("of_result", columns=f"the {phrases.say('rows')}"), {})
    other = doubt.others[len(doubt.others) // 3]
    request = phrases.say("instead", new=constant(other), old=constant(doubt.meant))
    return PhaseDesign("constraint_change", e.replaced(plan, {doubt: other}), request, {})
