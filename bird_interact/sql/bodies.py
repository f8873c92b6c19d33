"""The conditions and queries in SQL that the parser does not follow, such as the bodies of triggers and routines."""

import re

_CODE = re.compile(r"do\b|create\b[\w\s]{0,30}\b(function|procedure|trigger)\b", re.I)
_CONDITION = re.compile(r"\b(?:IF|ELSIF|WHEN)\s+(?!(?:NOT\s+)?EXISTS)([^;]{3,600}?)\s+(?:THEN|BEGIN|EXECUTE)\b", re.I)
_QUERY = re.compile(r"\b(?:SELECT|UPDATE|DELETE\s+FROM)\b[^;$]{3,4000}", re.I)
_BETWEEN_CONDITIONS = re.compile(r"\b(?:WHERE|HAVING|ON|OR|AND(?!\s+['\d])|GROUP|ORDER|LIMIT|JOIN|UNION)\b", re.I)
_QUALIFIER = re.compile(r"\b[a-z_]\w{0,62}\.(?=[a-z_\"])", re.I)


def is_code(statement: str) -> bool:
    return _CODE.match(statement) is not None


def conditions_in(statement: str) -> list[str]:
    return _CONDITION.findall(statement)


def queries_in(statement: str) -> list[str]:
    return [re.sub(r"\bINTO\s+\w+(\s*,\s*\w+)*", "", query, flags=re.I) for query in _QUERY.findall(statement)]


def pieces_of(statement: str, most: int) -> list[str]:
    """The conditions of a statement that cannot be parsed whole, so that one odd part does not hide the others."""
    found = []
    for piece in _BETWEEN_CONDITIONS.split(statement)[1 : most + 1]:
        bare = _QUALIFIER.sub("", piece).lstrip("( \t\r\n").rstrip(") \t\r\n")
        surplus = bare.count("(") - bare.count(")")
        found.append("(" * -surplus + bare + ")" * surplus)
    return found
