"""A piece of SQL as a person would say it. Formulas stay whole, in ordinary notation and with the columns' names.

CASE WHEN CAST(t.late AS REAL) / t.trips > 0.2 THEN 'Poor' ELSE 'Fine' END AS rating

"Poor" if late / trips is above 0.2; otherwise "Fine"
"""

import re
from collections.abc import Sequence

from bird_interact.users.fragments import Node, is_name, split, word

# None of these wordings uses a word that opens a clause, so that none reads as a quotation of the solution.
# fmt: off
_PHRASES = {
    "is not null": "is known", "is null": "is missing", "null": "nothing", "is not": "is not", "is": "is",
    ">=": "is at least", "<=": "is at most", ">": "is above", "<": "is below", "=": "is", "<>": "is not",
    "!=": "is not", "*": "×", "%": "modulo", "||": "followed by", "...": "…", ";": ";", "true": "true",
    "false": "false", "not in": "is none of", "in": "is one of", "not between": "is not between",
    "between": "is between", "not exists": "there is no match for", "exists": "there is a match for", "and": "and",
    "or": "or", "not": "not", "select distinct": "each different", "select *": "everything", "select": "",
    "distinct": "different", "from": "in", "where": ", for which", "having": ", for which", "filter": "", "with": "",
    "on": "so that", "group by": ", for each", "partition by": "within each", "order by": ", sorted by",
    "within group": "", "desc": "(highest first)", "asc": "(lowest first)", "nulls last": "with missing values last",
    "nulls first": "with missing values first", "limit": ", keeping the first", "offset": "after skipping",
    "left outer join": ", kept even without a match in", "left join": ", kept even without a match in",
    "inner join": ", matched to", "cross join": ", paired with all of", "join": ", matched to", "using": "by",
    "union all": ", followed by", "union": ", together with", "except": ", apart from", "intersect": ", shared with",
    "over": "", "as": "as", "update": "change", "set": ", so that", "delete from": "remove rows of",
    "insert into": "add rows to", "values": "holding", "create or replace": "make a", "create": "make a",
    "alter table": "change", "interval": "", "current_date": "today", "current_timestamp": "now",
    "function": "function", "view": "view", "table": "table",
}
_CALLS = {
    ("count", 1): "the number of {0}", ("sum", 1): "the total of {0}", ("avg", 1): "the average of {0}",
    ("min", 1): "the lowest {0}", ("max", 1): "the highest {0}", ("stddev", 1): "the standard deviation of {0}",
    ("round", 1): "{0} rounded to a whole number", ("round", 2): "{0} rounded to {1} decimals",
    ("power", 2): "{0}^{1}", ("pow", 2): "{0}^{1}", ("coalesce", 2): "({0}, or {1} if that is missing)",
    ("ifnull", 2): "({0}, or {1} if that is missing)", ("nullif", 2): "({0}, taken as missing if it is {1})",
    ("julianday", 1): "{0} in days", ("lower", 1): "{0} in small letters", ("upper", 1): "{0} in capitals",
    ("trim", 1): "{0} without outer spaces", ("strftime", 2): "{1} written as {0}", ("date", 2): "{0} shifted by {1}",
    ("datetime", 2): "{0} shifted by {1}", ("rank", 0): "the rank", ("dense_rank", 0): "the rank without gaps",
    ("row_number", 0): "the position", ("percent_rank", 0): "the relative rank", ("now", 0): "now",
    ("ntile", 1): "its place among {0} equal groups", ("percentile_cont", 1): "the {0} quantile",
    ("lag", 1): "the previous {0}", ("lead", 1): "the next {0}", ("first_value", 1): "the first {0}",
    ("group_concat", 1): "a list of {0}", ("group_concat", 2): "a list of {0} separated by {1}",
    ("string_agg", 2): "a list of {0} separated by {1}", ("array_to_string", 2): "{0} separated by {1}",
    ("array_remove", 2): "{0} without {1}", ("iif", 3): "({1} if {0}; otherwise {2})",
    ("corr", 2): "the correlation of {0} and {1}", ("json_agg", 1): "a JSON array of {0}",
    ("jsonb_agg", 1): "a JSON array of {0}", ("json_group_array", 1): "a JSON array of {0}",
    ("json_object_agg", 2): "a JSON object that has, under each {0}, {1}",
    ("json_group_object", 2): "a JSON object that has, under each {0}, {1}",
}
# fmt: on
_OPENINGS = {
    "for each": "a group for each",
    "keeping ": "",
    "for which": "those for which",
    "so that": "a change so that",
    "make a": "a",
}
_OBJECTS = {"json_object", "json_build_object", "jsonb_build_object"}
KEYWORDS = frozenset(word for phrase in _PHRASES for word in phrase.split()) | {"case", "when", "then", "else", "end"}
_OPENERS = frozenset(phrase.split()[0] for phrase in _PHRASES)
_LONGEST_PHRASE = 3
_LIKE = {(True, True): "contains", (False, True): "starts with", (True, False): "ends with", (False, False): "is"}
_WHOLE = frozenset({"int", "integer", "bigint"})
_COMPARISONS = frozenset({"<", ">", "<=", ">=", "=", "<>", "!=", "in", "like", "ilike", "between", "is"})
_NO_CONDITION = frozenset({"case", "where", "having", "select", "set", "update", "from", "join", "order", ","})
_ARROWS = frozenset({"->", "->>", "#>", "#>>"})
_ENDS_AN_ALIAS = frozenset(
    {",", ";", "from", "where", "order", "group", "limit", "join", "on", "left", "inner", "union"}
)


def in_words(nodes: Sequence[Node]) -> str:
    nodes = bare(nodes[1:] if nodes and word(nodes[0]) in ("and", "or") else nodes)
    tokens = list(map(word, nodes))
    text = _said(nodes)
    for start, as_a_noun in _OPENINGS.items():
        text = as_a_noun + text.removeprefix(start) if text.startswith(start) else text
    is_a_condition = not _COMPARISONS.isdisjoint(tokens) and _NO_CONDITION.isdisjoint(tokens)
    return f"those for which {text}" if is_a_condition else text


def bare(nodes: Sequence[Node]) -> list[Node]:
    """Without what only the engine needs: aliases, casts, variables, and the ways into a document."""
    found: list[Node] = []
    rest = list(nodes[::-1])
    while rest:
        node, after = rest.pop(), rest[-1] if rest else ""
        token = word(node)
        if token == "as" and after and is_name(after) and word(after) not in ("select", "with"):
            while rest and isinstance(rest[-1], str) and word(rest[-1]) not in _ENDS_AN_ALIAS:
                rest.pop()
        elif (
            token == "as" and isinstance(after, list) and word(after[0] if after else "") == "select" and not rest[:-1]
        ):
            return bare(after)  # the name of a WITH query says nothing
        elif token == "::" and rest:
            found += ["`as a whole number`"] if word(rest.pop()) in _WHOLE else []
        elif token == ":" and after == "=":
            del found[-1:], rest[-1]
        elif token in _ARROWS and found and isinstance(after, str):
            found[-1] = _path(found[-1], rest.pop() if rest else "")
        elif isinstance(node, list):
            inner = bare(node)
            is_needless = len(inner) == 1 and not (
                found and is_name(found[-1]) and word(found[-1]) not in KEYWORDS - {"in"}
            )
            found.append(inner[0] if is_needless else inner)
        elif is_name(node) and isinstance(after, list) and (plain := _without_the_call(token, after)):
            rest.pop()
            found += plain
        else:
            found.append(node)
    return found


def _without_the_call(name: str, inside: list[Node]) -> list[Node]:
    arguments = split(inside, {"as"} if name == "cast" else {","})
    if len(arguments) < 2 or name not in ("cast", "nullif", "json_extract"):
        return []
    first = bare(arguments[0])
    operand: list[Node] = first if _stands_alone(first) else [first]
    if name == "cast":
        return [*operand, "`as a whole number`"] if word(arguments[-1][0]) in _WHOLE else operand
    if name == "nullif":
        return operand if word(arguments[1][0]) in ("0", "0.0") else []
    return [_path(operand[0], word(arguments[1][0]) and str(arguments[1][0]))]


def _path(document: Node, keys: Node) -> str:
    steps = str(keys).strip("'").strip("{}").removeprefix("$").replace(",", ".").strip(".")
    return f"`{_said([document])}.{steps}`"


def _said(nodes: Sequence[Node]) -> str:
    said: list[str] = []
    position = 0
    while position < len(nodes):
        if word(nodes[position]) == "case":
            length = _length_of_case(nodes, position)
            text = _cases(nodes[position + 1 : position + length])
            text = text if length == len(nodes) else f"({text})"
        else:
            text, length = _next(nodes[position : position + _LONGEST_PHRASE], nodes[position - 1] if position else ",")
        position += length
        if text[:1] in (",", ";") and said:
            said[-1] = said[-1].rstrip(",;") + text
        elif text:
            said.append(text)
    return " ".join(said).strip(",; ")


def _length_of_case(nodes: Sequence[Node], start: int) -> int:
    depth = 0
    for at in range(start, len(nodes)):
        depth += (word(nodes[at]) == "case") - (word(nodes[at]) == "end")
        if not depth:
            return at + 1 - start
    return len(nodes) - start


def _cases(nodes: Sequence[Node]) -> str:
    """What stands between CASE and END, or as much of it as there is."""
    nodes = nodes[:-1] if nodes and word(nodes[-1]) == "end" else nodes
    named, *otherwise = split(nodes, {"else"}) or [[]]
    branches = split(named, {"when"})
    subject = [*branches.pop(0), "="] if branches and word(named[0]) != "when" else []
    halves = [halves for branch in branches if len(halves := split(branch, {"then"})) == 2]
    said = [f"{_flat(value)} if {_flat([*subject, *condition])}" for condition, value in halves]
    return "; ".join(said + [f"otherwise {_flat(value)}" for value in otherwise[:1]])


def _flat(nodes: Sequence[Node]) -> str:
    """Cases are read to any depth in brackets, but only so deep without, as each takes a call."""
    return _said(nodes) if [word(node) for node in nodes].count("case") < 20 else "…"


def _next(ahead: Sequence[Node], before: Node) -> tuple[str, int]:
    """The words for what comes next, and how many nodes they cover."""
    node, after = ahead[0], ahead[1] if len(ahead) > 1 else ""
    if isinstance(node, list):
        inner = _said(node)
        return (inner if not inner or word(before) in ("filter", "over", "group") else f"({inner})"), 1
    tokens = [word(item) for item in ahead] + ["", ""]
    if (
        tokens[0] == "-"
        and tokens[1][:1].isdigit()
        and (word(before) in KEYWORDS - {"end"} or before in (",", "+", "/"))
    ):
        return f"-{_leaf(str(after))}", 2
    negated = tokens[0] == "not"
    if tokens[negated] in ("like", "ilike") and tokens[negated + 1].startswith("'"):
        pattern = str(ahead[negated + 1]).strip("'")
        verb = _LIKE[pattern.startswith("%"), pattern.endswith("%")]
        return f'{"never " if negated else ""}{verb} "{pattern.strip("%")}"', negated + 2
    if tokens[0] in _OPENERS:
        for length in range(len(ahead), 0, -1):
            if (phrase := " ".join(tokens[:length])) in _PHRASES:
                return _PHRASES[phrase], length
    if is_name(node) and isinstance(after, list):
        return _call(tokens[0], after), 2
    if word(before) in ("from", "join", "update") and is_name(node):
        return _leaf(node), 2 if after and is_name(after) and word(after) not in KEYWORDS else 1
    return _leaf(node), 1


def _leaf(token: str) -> str:
    if token[0] == "'":
        return '"' + token.strip("'").replace("''", "'") + '"'
    return re.sub(r"^(\d+)\.0+$", r"\1", token.strip('"`'))


def _call(name: str, inside: list[Node]) -> str:
    if name == "count" and inside == ["*"]:
        return "the number of records"
    arguments = split(inside, {","})
    if name in _OBJECTS:
        pairs = zip(arguments[::2], arguments[1::2], strict=False)
        return "{" + ", ".join(f"{_said(key)}: {_said(value)}" for key, value in pairs) + "}"
    if wording := _CALLS.get((name, len(arguments))):
        return wording.format(*(_said(nodes) if _stands_alone(nodes) else f"({_said(nodes)})" for nodes in arguments))
    name = {"least": "min", "greatest": "max"}.get(name, _leaf(name))
    return f"{name}({', '.join(map(_said, arguments))})"


def _stands_alone(nodes: list[Node]) -> bool:
    """It is one value or one call."""
    is_a_call = len(nodes) == 2 and isinstance(nodes[1], list) and is_name(nodes[0])
    return len(nodes) == 1 or is_a_call or (len(nodes) == 2 and word(nodes[0]) == "distinct")
