"""What a solution settles that no ambiguity lists: its columns, its order, its other conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bird_interact.users.fragments import Node, constants, flat, is_name, nest, split, word
from bird_interact.users.plain_sql import in_words
from bird_interact.users.readings import order_in_words
from bird_interact.users.topics import OF_FORM
from bird_interact.users.vocabulary import meanings, meeting

_CLAUSES = frozenset(
    {"select", "from", "where", "having", "group", "order", "limit", "set", "union", "except", "intersect", ";"}
)
_TOPIC_OF_CLAUSE = {"group": "grouping", "order": "order", "limit": "limit", "set": "change"}
_TOPIC_OF_WORD = {"round": "decimals", "coalesce": "missing", "null": "missing", "distinct": "duplicates"}
_ALSO = {"threshold": "scope", "condition": "scope", "period": "scope", "attribute": "grouping"}
_MOST_DETAILS = 3
_MOST_NODES = 400  # a longer piece is no detail


@dataclass(frozen=True)
class _Detail:
    topics: frozenset[str]
    words: str
    meanings: frozenset[str]


def _clauses(nodes: Sequence[Node]) -> list[list[Node]]:
    found: list[list[Node]] = []
    for node in nodes:
        if word(node) in _CLAUSES:
            found.append([])
        if found:
            found[-1].append(node)
    return found


def _queries(nodes: list[Node]) -> Iterator[list[Node]]:
    """The outermost first."""
    if any(word(node) in ("select", "update", "delete") for node in nodes):
        yield nodes
    for node in nodes:
        if isinstance(node, list):
            yield from _queries(node)


def _pieces(solution: str) -> Iterator[tuple[str, list[Node]]]:
    for query in _queries(nest(solution)):
        for clause in _clauses(query):
            kind = word(clause[0])
            if kind in ("where", "having"):
                yield from (("scope", condition) for condition in split(clause[1:], {"and"}))
            elif kind == "select":
                yield from (("measure", item) for item in split(clause[1:], {","}) if _is_computed(item))
            elif kind == "from" and any(word(node) == "join" for node in clause):
                yield "unmatched", clause
            elif kind in _TOPIC_OF_CLAUSE:
                yield _TOPIC_OF_CLAUSE[kind], clause


def _is_computed(item: list[Node]) -> bool:
    return len(item) > 1 and word(item[1]) != "as"


def _touches(piece: list[Node], snippets: tuple[str, ...]) -> bool:
    """Whether a piece is part of a listed point, which takes a question of its own."""
    text = f" {' '.join(flat(piece))} "
    telling = constants(piece) - {"0", "1"}
    return any(text in other or other in text or telling & fixed for other, fixed in map(_outline, snippets))


@lru_cache(maxsize=4096)
def _outline(snippet: str) -> tuple[str, set[str]]:
    nodes = nest(snippet)
    opens_a_clause = bool(nodes) and word(nodes[0]) in ("where", "having", "and", "select")
    return f" {' '.join(flat(nodes[opens_a_clause:]))} ", constants(nodes)


@lru_cache(maxsize=1024)
def _details(solution: str, snippets: tuple[str, ...]) -> tuple[_Detail, ...]:
    found = {}
    for topic, piece in _pieces(solution):
        tokens = list(flat(piece))
        if len(tokens) <= _MOST_NODES and not _touches(piece, snippets):
            words = order_in_words(piece) or in_words(piece)
            topics = {topic} | {_TOPIC_OF_WORD[token] for token in tokens if token in _TOPIC_OF_WORD}
            found[words] = _Detail(frozenset(topics), words, meanings(words))
    return tuple(found.values())


def about(topic: str, question: str, solution: str, snippets: tuple[str, ...]) -> list[str]:
    """The details on a topic that share most with the question, leaving out those of the listed `snippets`."""
    asked = meanings(question[:1_500])
    shared = {detail: len(meeting(asked, detail.meanings)) for detail in _details(solution, snippets)}
    found = [detail for detail in shared if _ALSO.get(topic, topic) in detail.topics]
    is_unclear = topic not in OF_FORM and topic != "scope"
    if is_unclear and not any(shared[detail] for detail in found):  # its words may show what it is about
        found = [detail for detail in shared if shared[detail] and "unmatched" not in detail.topics] or found
    most = max((shared[detail] for detail in found), default=0)
    best = [detail.words for detail in found if shared[detail] == most]
    return best[: _MOST_DETAILS if topic in ("scope", "measure", "threshold") else 1]


@lru_cache(maxsize=1024)
def columns(solution: str, snippets: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the result's columns. One without a name is described, or left blank if it is a listed point."""
    clauses = _clauses(nest(solution))
    selected = next((clause[1:] for clause in clauses if word(clause[0]) == "select"), [])
    items = split([node for node in selected if word(node) != "distinct"], {","})
    if ["*"] in items:
        return ()
    return tuple(
        in_words(item[-1:]) if _is_named(item) else "" if _touches(item, snippets) else in_words(item) for item in items
    )


def _is_named(item: list[Node]) -> bool:
    return is_name(item[-1]) and (len(item) == 1 or word(item[-2]) == "as" or isinstance(item[-2], list))
