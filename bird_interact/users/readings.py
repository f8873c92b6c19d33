"""What a listed point says, in words, from its snippet of SQL.

A snippet is cut from a solution, so it has that query's aliases, and often more than its own point:

    decimal_ambiguity    ROUND(late / trips, 2) AS rate        2 decimals, and not the formula
    semantic_ambiguity   FROM t JOIN u ON ... WHERE bbi > 1    those for which Bot Behavior Index (BBI) is above 1
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from bird_interact.core.task import Ambiguity
from bird_interact.users.fragments import Node, flat, is_name, nest, split, word
from bird_interact.users.plain_sql import KEYWORDS, in_words

_CLAUSES = frozenset({"where", "having", "group", "order", "limit"})
_SHORT = 6  # tokens of a formula that may be said in passing
_VARIABLE = re.compile(r"^(?:p|v|in|arg)_(?=\w)")


@lru_cache(maxsize=64)
def names_in(schema: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", schema.lower()))


def alias_of(snippet: str) -> str:
    found = re.search(r"\bas (\w+)[\s,]*$", snippet, re.IGNORECASE)
    return found[1].lower() if found else ""


def completed(nodes: list[Node], solution: str) -> list[Node]:
    """Where a snippet leaves out the middle of a CASE, the solution has that."""
    if "..." not in nodes or word(nodes[0]) != "case":
        return [completed(node, solution) if isinstance(node, list) else node for node in nodes]
    start = list(flat(nodes[: nodes.index("...")]))
    fitting = {tuple(flat(case)): case for case in _cases_in(nest(solution)) if list(flat(case))[: len(start)] == start}
    if start == ["case"] and len(fitting) != 1:
        return ["..."]
    return next(iter(fitting.values()), nodes)


def _cases_in(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    for at, node in enumerate(nodes):
        if isinstance(node, list):
            yield from _cases_in(node)
        elif word(node) == "case":
            yield split(nodes[at:], {",", "as", "from"})[0]


def named(nodes: Sequence[Node], columns: frozenset[str], terms: dict[str, str]) -> list[Node]:
    """With a term in place of each alias that stands for one. Other aliases and variables become words."""
    found: list[Node] = []
    for node, after in zip(nodes, [*nodes[1:], ""], strict=False):
        if isinstance(node, list):
            found.append(named(node, columns, terms))
        elif is_name(node) and word(node).strip('"') not in columns | KEYWORDS and not isinstance(after, list):
            bare = _VARIABLE.sub("", node)
            term = terms.get(word(node)) or terms.get(re.sub(r"_(score|value|val)$", "", word(bare)))
            found.append(f"`{term or bare.replace('_', ' ')}`" if term or (columns and "_" in node) else node)
        else:
            found.append(node)
    return found


def of_content(nodes: Sequence[Node]) -> list[Node]:
    """Without the rounding, which is told apart, and the tables and joins, which are the analyst's work."""
    tokens = list(map(word, nodes))
    if "from" in tokens and (rest := [at for at, token in enumerate(tokens) if token in _CLAUSES]):
        nodes = [*nodes[: tokens.index("from")], *nodes[rest[0] :]] if rest[0] > tokens.index("from") else nodes
    found: list[Node] = []
    for node in nodes:
        if isinstance(node, list) and found and word(found[-1]) == "round" and (arguments := split(node, {","})):
            found[-1:] = of_content(arguments[0]) if _is_whole_item(found[:-1]) else [of_content(arguments[0])]
        else:
            found.append(node)
    return found


def _is_whole_item(before: list[Node]) -> bool:
    return not before or word(before[-1]) in (",", "select")


def _calls(nodes: Sequence[Node], names: tuple[str, ...]) -> Iterator[list[list[Node]]]:
    """The arguments of each."""
    for before, node in zip(["", *nodes], nodes, strict=False):
        if isinstance(node, list):
            if word(before) in names:
                yield split(node, {","})
            yield from _calls(node, names)


def _in_passing(nodes: list[Node], otherwise: str) -> str:
    return in_words(nodes) if len(list(flat(nodes))) <= _SHORT else otherwise


def rounding_in(nodes: Sequence[Node]) -> str:
    places = [in_words(call[1]) if call[1:] else "0" for call in _calls(nodes, ("round",)) if call]
    return f"round to {' or '.join(dict.fromkeys(places))} decimals" if places else ""


def of_form(item: Ambiguity, nodes: list[Node]) -> str:
    """For a point on order, rounding, missing values, duplicates or joins. Empty if the snippet is of another shape."""
    tokens = list(map(word, nodes))
    if item.type == "decimal_ambiguity":
        return rounding_in(nodes)
    if item.type == "null_ambiguity":
        calls = [call for call in _calls(nodes, ("coalesce", "ifnull")) if len(call) == 2]
        said = [f"count a missing {_in_passing(value, 'value')} as {in_words(other)}" for value, other in calls]
        return "; ".join(dict.fromkeys(said))
    if item.type == "distinct_ambiguity" and tokens[:1] == ["select"]:
        return "list each row only once" if "distinct" in tokens else "keep the rows as they come, repeats too"
    if item.type == "join_ambiguity" and "left" in tokens:
        tables = [in_words([table]) for before, table in zip(tokens, nodes[1:], strict=False) if before == "join"]
        return f"keep the rows that have no match in {' or '.join(dict.fromkeys(tables))}"
    return order_in_words(nodes)


def order_in_words(nodes: list[Node]) -> str:
    """Empty unless it is an ORDER BY."""
    if list(map(word, nodes[:2])) != ["order", "by"]:
        return ""
    keys, *cut = split(nodes[2:], {"limit"}) or [[]]
    said, missing = [], ""
    for key in split(keys, {","}):
        tokens = list(map(word, key))
        if "null" in tokens:  # a key that only places the missing values
            missing = "first" if "desc" in tokens else "last"
            continue
        missing = tokens[-1] if "nulls" in tokens else missing
        bare = [node for node in key if word(node) not in ("asc", "desc", "nulls", "first", "last")]
        said.append(f"by {in_words(bare)}, {'descending' if 'desc' in tokens else 'ascending'}")
        said[-1] += f", with missing values {missing}" if missing else ""
        missing = ""
    ending = "".join(f"; keep the first {in_words(count)}" for count in cut)
    return f"sort {'; then '.join(said)}{ending}" if said else ""
