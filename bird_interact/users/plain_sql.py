"""A piece of SQL in plain words, with every constant, column and comparison kept."""

import re
from collections.abc import Sequence

from bird_interact.users.fragments import Node, is_name, split, word

# None of these wordings uses a word that opens a clause, so that none reads as a quotation of the solution.
# fmt: off
_PHRASES = {
    "is not null": "is known", "is null": "is missing", "null": "nothing", "is not": "is not", "is": "is",
    ">=": "is at least", "<=": "is at most", ">": "is above", "<": "is below", "=": "is", "<>": "is not",
    "!=": "is not", "+": "plus", "-": "minus", "*": "times", "/": "divided by", "%": "modulo", "^": "to the power of",
    "||": "followed by", "->": "at", "->>": "at", "#>": "at", "#>>": "at", "...": "and so on", ";": ";",
    "not in": "is none of", "in": "is one of", "not between": "is not between", "between": "is between",
    "not exists": "there is no match for", "exists": "there is a match for", "and": "and", "or": "or", "not": "not",
    "case when": "if", "case": "depending on", "when": "; if", "then": "then", "else": "; otherwise", "end": "",
    "select distinct": "each different", "select *": "everything", "select": "", "distinct": "different",
    "from": ", out of", "where": ", only when", "having": ", only when", "filter": "", "with": "", "on": "so that",
    "group by": ", for each", "partition by": "within each", "order by": ", sorted by", "within group": "",
    "desc": "(highest first)", "asc": "(lowest first)", "nulls last": "with missing values last",
    "nulls first": "with missing values first", "limit": ", keeping the first", "offset": "after skipping",
    "left outer join": ", kept even without a match in", "left join": ", kept even without a match in",
    "inner join": ", matched to", "cross join": ", paired with all of", "join": ", matched to", "using": "by",
    "union all": ", followed by", "union": ", together with", "except": ", apart from", "intersect": ", shared with",
    "over": "taken", "as": ", called", "update": "change", "set": ", so that", "delete from": "remove rows of",
    "insert into": "add rows to", "values": "holding", "create or replace": "make a", "create": "make a",
    "alter table": "change", "interval": "", "current_date": "today", "current_timestamp": "now",
}
_CALLS = {
    ("count", 1): "the number of {0}", ("sum", 1): "the total of {0}", ("avg", 1): "the average of {0}",
    ("min", 1): "the lowest {0}", ("max", 1): "the highest {0}", ("abs", 1): "the absolute value of {0}",
    ("sqrt", 1): "the square root of {0}", ("ln", 1): "the natural logarithm of {0}", ("exp", 1): "e to the {0}",
    ("log", 1): "the logarithm of {0}", ("log10", 1): "the base-10 logarithm of {0}",
    ("stddev", 1): "the standard deviation of {0}", ("round", 1): "{0} rounded to a whole number",
    ("round", 2): "{0} rounded to {1} decimals", ("power", 2): "{0} to the power of {1}",
    ("pow", 2): "{0} to the power of {1}", ("coalesce", 2): "({0}, or {1} if that is missing)",
    ("ifnull", 2): "({0}, or {1} if that is missing)", ("nullif", 2): "({0}, taken as missing if it is {1})",
    ("json_extract", 2): "the {1} entry of {0}", ("min", 2): "the smaller of {0} and {1}",
    ("max", 2): "the larger of {0} and {1}", ("least", 2): "the smaller of {0} and {1}",
    ("greatest", 2): "the larger of {0} and {1}", ("julianday", 1): "{0} in days", ("lower", 1): "{0} in small letters",
    ("upper", 1): "{0} in capitals", ("trim", 1): "{0} without outer spaces", ("strftime", 2): "{1} written as {0}",
    ("date", 2): "{0} shifted by {1}", ("datetime", 2): "{0} shifted by {1}", ("rank", 0): "the rank",
    ("dense_rank", 0): "the rank without gaps", ("row_number", 0): "the position",
    ("percent_rank", 0): "the relative rank", ("ntile", 1): "its place among {0} equal groups",
    ("percentile_cont", 1): "the {0} quantile", ("lag", 1): "the previous {0}", ("lead", 1): "the next {0}",
    ("group_concat", 1): "a list of {0}", ("group_concat", 2): "a list of {0} separated by {1}",
    ("string_agg", 2): "a list of {0} separated by {1}", ("iif", 3): "(if {0} then {1}; otherwise {2})",
}
# fmt: on
_OPENERS = frozenset(phrase.split()[0] for phrase in _PHRASES)
_LONGEST_PHRASE = 3
_LIKE = {(True, True): "contain", (False, True): "start with", (True, False): "end with", (False, False): "match"}
_WHOLE = frozenset({"int", "integer", "bigint"})


def in_words(nodes: Sequence[Node]) -> str:
    said: list[str] = []
    position = 0
    while position < len(nodes):
        text, length = _next(nodes[position : position + _LONGEST_PHRASE], nodes[position - 1] if position else ",")
        position += length
        if text[:1] in (",", ";") and said:
            said[-1] = said[-1].rstrip(",;") + text
        elif text:
            said.append(text)
    return " ".join(said).strip(",; ")


def _next(ahead: Sequence[Node], before: Node) -> tuple[str, int]:
    """The words for what comes next, and how many nodes they cover."""
    node, after = ahead[0], ahead[1] if len(ahead) > 1 else ""
    if isinstance(node, list):
        return (f"({inner})" if (inner := in_words(node)) else ""), 1
    tokens = [word(item) for item in ahead] + ["", ""]
    if tokens[0] == "::":
        return ("as a whole number" if tokens[1] in _WHOLE else ""), 2
    if tokens[0] == "-" and tokens[1][:1].isdigit() and (word(before) in _OPENERS - {"end"} or before == ","):
        return f"-{after}", 2
    negated = tokens[0] == "not"
    if tokens[negated] in ("like", "ilike") and tokens[negated + 1].startswith("'"):
        pattern = str(ahead[negated + 1]).strip("'")
        verb = _LIKE[pattern.startswith("%"), pattern.endswith("%")]
        return f'{"does not" if negated else "does"} {verb} "{pattern.strip("%")}"', negated + 2
    if tokens[0] in _OPENERS:
        for length in range(len(ahead), 0, -1):
            if (phrase := " ".join(tokens[:length])) in _PHRASES:
                return _PHRASES[phrase], length
    if is_name(node) and isinstance(after, list):
        return _call(tokens[0], after), 2
    if word(before) in ("from", "join", "update") and is_name(node):
        return _leaf(node), 3 if tokens[1] == "as" else 2 if _is_alias(after) else 1
    return _leaf(node), 1


def _is_alias(node: Node) -> bool:
    return bool(node) and is_name(node) and word(node) not in _OPENERS


def _leaf(token: str) -> str:
    if token[0] == "'":
        return '"' + token.strip("'").replace("''", "'").removeprefix("$.") + '"'
    return re.sub(r"_+", " ", token.strip('"`')).strip()


def _call(name: str, inside: list[Node]) -> str:
    if name == "cast" and (halves := split(inside, {"as"})):
        return _operand(halves[0]) + (" as a whole number" if word(halves[-1][0]) in _WHOLE else "")
    if name == "count" and inside == ["*"]:
        return "the number of records"
    arguments = [_operand(argument) for argument in split(inside, {","})]
    if wording := _CALLS.get((name, len(arguments))):
        return wording.format(*arguments)
    return f"the {_leaf(name)}" + (f" of {' and '.join(arguments)}" if arguments else "")


def _operand(nodes: list[Node]) -> str:
    """In brackets, unless it is one value or one call."""
    stands_alone = len(nodes) == 1 or (len(nodes) == 2 and isinstance(nodes[1], list) and is_name(nodes[0]))
    return in_words(nodes) if stands_alone else f"({in_words(nodes)})"
