"""SQL as tokens nested by their parentheses. Snippets are often fragments that no parser accepts."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import TypeAlias

Node: TypeAlias = "str | list[Node]"

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*+'?|"[^"]*"?|`[^`]*`?|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"""
    r"(?=\W|$|WHEN|THEN|ELSE|END|AND|FROM)|\w+"  # some snippets have lost their line breaks
    r"|\.\.\.|->>?|#>>?|::|<>|[<>!]=|\|\||\S",
    re.DOTALL,
)
# Tasks can come over the network, and are read on the event loop.
_LONGEST = 12_000
_DEEPEST = 40


def nest(sql: str) -> list[Node]:
    """Without comments, and without the table before a column's name."""
    stack: list[list[Node]] = [[]]
    for token in _TOKEN.findall(sql[:_LONGEST]):
        here = stack[-1]
        if token == "(" and len(stack) < _DEEPEST:
            stack.append([])
            here.append(stack[-1])
        elif token == ")":
            del stack[max(1, len(stack) - 1) :]
        elif token == "." and here and is_name(here[-1]):
            here.pop()
        elif not token.startswith(("--", "/*")):
            here.append(token)
    return stack[0]


def is_name(node: Node) -> bool:
    return isinstance(node, str) and (node[0].isalpha() or node[0] in '_"`')


def word(node: Node) -> str:
    return node.lower() if isinstance(node, str) else ""


def flat(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node.lower().strip('"`')
        else:
            yield from flat(node)


def constants(nodes: Sequence[Node]) -> set[str]:
    return {token for token in flat(nodes) if token[:1].isdigit() or token[:1] == "'"}


def split(nodes: Sequence[Node], separators: Container[str]) -> list[list[Node]]:
    """Cut at separators, but not within a CASE or a BETWEEN."""
    pieces: list[list[Node]] = [[]]
    open_cases, in_range = 0, False
    for node in nodes:
        token = word(node)
        open_cases = max(0, open_cases + (token == "case") - (token == "end"))
        if token in separators and not open_cases and not (in_range and token == "and"):
            pieces.append([])
        else:
            pieces[-1].append(node)
        in_range = token == "between" or (in_range and token != "and")
    return [piece for piece in pieces if piece]
