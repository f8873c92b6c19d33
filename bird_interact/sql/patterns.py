"""Texts that the patterns in SQL match, as no real text may.

code ~ '^[A-Z]{3}-\\d{4}$'       matches  ABC-1234,  and not  ABC-123  or  ABC-12344
"""

import re
import string

_LITERAL = re.compile(r"(?P<glob>\bGLOB\s*)?(?P<escaped>\bE)?'(?P<text>(?:[^']|'')*+)'", re.IGNORECASE)
_OF_PATTERNS = re.compile(r"~|regexp|\bglob\b|\bsimilar\b|\bsubstring\b", re.IGNORECASE)
_SPECIAL = re.compile(r"\[.+\]|\\[dswDSW]|\{\d|^\^|.\+")
_TOKEN = re.compile(
    r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\\.|\(\?<?[:=!]|\(\?[a-z]+\)|(?:\{\d*,?\d*\}|[*+?])\??|.", re.S
)
_LOOKAHEAD = re.compile(r"\(\?=(?:\.\*)?((?:\[.+?\]|\\.|[^()])++)\)")
_OPEN_ENDED = re.compile(r"[*+?]|\{\d*,")
_NAMED_CLASSES = {"digit": "0-9", "alpha": "A-Za-z", "alnum": "A-Za-z0-9", "upper": "A-Z", "lower": "a-z", "space": " "}
_FAMILIES = (string.ascii_lowercase, string.ascii_uppercase, "1234567890", " ", "-.@_+/!#,:()")  # the plainest first
_USUAL_REPEATS, _MOST_REPEATS = 3, 64
_LONGEST, _MOST_PATTERNS = 200, 6


def _character(token: str, turn: int) -> str:
    """One that this class, escape or letter matches. Anchors give none."""
    if len(token) == 1 and token != ".":
        return "" if token in "^$" else token
    named = re.sub(r"\[:(\w+):\]", lambda found: _NAMED_CLASSES.get(found[1], "!"), token)
    try:
        matcher = re.compile(named[0] + re.sub(r"(?<!\\)\[", r"\\[", named[1:]))
    except re.error:
        return ""
    for family in (*_FAMILIES, token[-1]):
        if fitting := [each for each in family if matcher.fullmatch(each)]:
            return fitting[turn % len(fitting)]
    return ""


def _repeats(token: str) -> int | None:
    if token[0] in "*+?":
        return 1 if token[0] == "?" else _USUAL_REPEATS
    if not (found := re.match(r"\{(\d{1,4})(,?)(\d{0,4})\}", token)):
        return None
    least = int(found[1])
    return min(max(least, min(_USUAL_REPEATS, int(found[3] or _USUAL_REPEATS)) if found[2] else least), _MOST_REPEATS)


def _example(tokens: list[str]) -> str:
    """Of the first alternative. It uses the tokens up, as far as the bracket that closes."""
    pieces, last, is_first = list[str](), "", True
    while tokens and (token := tokens.pop(0)) != ")":
        if token == "|":
            is_first = False
        elif token.startswith("(") and not token.endswith(")"):
            inner, last = _example(tokens), ""
            pieces += ["" if token[-1] in "=!" else inner] if is_first else []
        elif not is_first or token.startswith("("):
            continue
        elif (count := _repeats(token)) is not None and pieces:
            more = [_character(last, len(pieces) + turn) if last else pieces[-1] for turn in range(count - 1)]
            pieces[-1] = "".join([pieces[-1], *more])[:_LONGEST] if count else ""
        else:
            pieces.append(_character(last := token, len(pieces) - 1))
    return "".join(pieces)


def _patterns(sql: str) -> list[str]:
    """As regular expressions."""
    found = []
    for literal in _LITERAL.finditer(sql) if _OF_PATTERNS.search(sql) else ():
        text = literal["text"].replace("\\\\", "\\") if literal["escaped"] else literal["text"]
        if literal["glob"]:
            found.append(re.sub(r"\[.+?\]|\W", _of_a_glob, text))
        elif _SPECIAL.search(text):
            found.append(text)
    return [pattern for pattern in dict.fromkeys(found) if len(pattern) <= _LONGEST][:_MOST_PATTERNS]


def _of_a_glob(part: re.Match[str]) -> str:
    return {"*": ".*", "?": "."}.get(part[0], part[0] if len(part[0]) > 1 else re.escape(part[0]))


def _examples(patterns: list[str]) -> list[str]:
    return [text for pattern in patterns if (text := _example(_TOKEN.findall(pattern)))]


def wanted_parts(sql: str) -> list[str]:
    """A text for each thing that a rule asks for, by a pattern or by looking ahead."""
    return _examples([part for pattern in _patterns(sql) for part in _LOOKAHEAD.findall(pattern) or [pattern]])


def matching_texts(sql: str) -> list[str]:
    """One for each pattern, and one that has all parts, for a rule that asks for several."""
    parts = wanted_parts(sql)
    return list(dict.fromkeys([*_examples(_patterns(sql)), *(["".join(parts) * 4] if len(parts) > 1 else [])]))


def near_misses(sql: str) -> list[str]:
    """Few for a pattern of no fixed length, as for an address. Right answers differ in what they take for that."""
    found = []
    for pattern in _patterns(sql):
        if text := _example(_TOKEN.findall(pattern)):
            is_loose = _OPEN_ENDED.search(re.sub(r"\\.|\[.+?\]", "", pattern))
            near = [text[:-1], text + text[-1], text.swapcase(), text[:-1] + ("z" if text[-1].isdigit() else "7")]
            found += [f"some {text} more {text}", *([] if is_loose else near)]
    return list(dict.fromkeys(found))


def is_a_pattern(text: object, sql: str) -> bool:
    """Whether this SQL matches other texts against it. It often matches itself, though it is no such text."""
    if not (isinstance(text, str) and re.search(r"[%*\[\\^]", text)):
        return False
    return re.search(rf"(like|glob|regexp|similar to|~\*?)\s*E?'{re.escape(text)}'", sql, re.IGNORECASE) is not None
