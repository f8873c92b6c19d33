"""What the English words of a request ask for, among the definitions that a solution makes. No I/O here."""

import re

from bird_interact.core.schema import Definition
from bird_interact.sql.lexer import mentions

_A_KEY = r"(\w+_)?(id|key|code)s?\b"
_CHANGING = r"(updat|chang)\w*\b(?! (\w+ ){0,2}(foreign|constraint|reference))\W*"  # a value, and not the rule
# A solution may add an index or the like in passing. It counts if the request has its kind, or one of these words.
_WORDS_FOR = {
    "clock": r"today|(to|default|is) now\b|current (date|day|time)",
    "comment": "comment|descri|document|annotat",
    "index": r"index|indices|speed\w* (\w+ )?up|faster|quicker|too slow|accelerate",
    "unique index": "index|indices|concurrently",
    "type": "type|enum|domain",
    "sequence": r"sequence|counter|(start|begin)\w* (at|from|with) \d",
    "foreign key": r"foreign.?key|references\b|referencing|referential|refers? to|cascad|on (delete|update)",
    "on delete": r"delet|remov|(?<!update )(cascad|restrict\b)(?!\w* (on |the |key )?updat)",
    "on update": rf"on update|renumber|cascad\w* (\w+ ){{0,2}}updat|{_A_KEY} (\w+ ){{0,2}}{_CHANGING}"
    rf"|{_CHANGING}(\S+ ){{0,4}}\S*?\b{_A_KEY}",
    "required": r"null|requir|mandator|compulsor|must|missing|can.?t|cannot|never|always|every|empty|blank|key|optional"
    r"|without|forbid|refus|reject|prevent|constrain|may not|not allow",
    "max": r"(no|without an?) (max|upper|limit)|unlimited",
    "named arguments": r"(named|keyword) (arg|param|notation)|(arg|param)\w* by name",
    "failing": r"(?<!not )(?<!n't )(?<!never )(fails?|raises?|throws?|errors? out|with an error)\b",
    "error code": "sqlstate|errcode|error code",
    "validation": r"validat|existing|old\b|already",
    "trigger": r"triggers?\b(?! (an?|the)\b)",  # and not the verb
    "choice": r"(trigger|constraint|check|index)s?,? or\b|or (an? )?(trigger|constraint|check|rule)",
    "numbering": r"sequence|counter|identity|(big|small)?serial|auto|generated|nextval|numbers? (itself|them)",
    "no value by hand": r"generated always|read.only|(can.?t|cannot|never|nobody|no one|(must|may|should)( not|n.t)"
    r"|not (allow|let|be able)|prevent|reject|refuse|forbid)\w* (\w+ ){0,4}"
    r"(set|suppl|giv|chang|overrid|overwrit|insert|edit|enter|provid|specif|assign|pick|choos|manual|explicit)",
    "min": r"min(imum|value)?\b",
    "owner": r"own(ed|s|ership)\b|belong|tied? (it )?to|dropped (along )?with",
    "deferral": "defer|postpon|commit|transaction",
    "option": "option|autovacuum|unlogged|fill.?factor|inherit|replica identity|partition|split by",
}
_FEWEST_NUMBERS = 20_000
# These are never there in passing.
_OF_ACCESS = re.compile(r"^(policy|grant|default acl) |^option .*(security|check_option)")
_OPTIONAL = r"((?<!not )optional|(?<!not )nullable|(may|can) be (null|left|missing|empty)|(?<!not )allows? nulls?)"


def is_quoted(text: str, request: str) -> bool:
    quoted = rf"""['"`‘“]{re.escape(text.rstrip("."))}[.,]?['"`’”]"""
    return re.search(quoted, request.replace("''", "'")) is not None


def speaks_of(kind: str, request: str) -> bool:
    return re.search(rf"\b({_WORDS_FOR.get(kind, kind)})", request, re.IGNORECASE) is not None


def asks_to_remove(request: str, names: list[str]) -> bool:
    """A rule, and not rows."""
    rule = "|".join(["trigger|constraint|check|rule|index", *map(re.escape, names)])
    removing = rf"\b(drop|remove|replace|swap|get rid of) (it\b|(\w+ ){{0,3}}\W?({rule})s?\b)"
    return (
        re.search(rf"{removing}|\b({rule})\b[^.]{{0,40}}\binstead\b|\binstead of (\w+ ){{1,2}}({rule})", request, re.I)
        is not None
    )


def is_in_passing(item: Definition, request: str) -> bool:
    is_quoted = item.kind == "option" and mentions(request, item.text.partition(" #")[0])  # such as STRICT
    return not (is_quoted or speaks_of(item.kind, request) or _OF_ACCESS.match(f"{item.kind} {item.text}"))


def is_optional(column: str, request: str) -> bool:
    name = re.escape(column).replace("_", "[_ ]")
    saying = rf"\b{name}\b[^.,;]{{0,25}}\b{_OPTIONAL}|\b(optional|nullable) (\w+ )?{name}\b"
    return re.search(saying, request, re.IGNORECASE) is not None


def runs_out(sequence: str) -> bool:
    """Whether a sequence of this text starts over, or gives fewer numbers than the smallest serial does."""
    settings = {name: int(value) for name, value in re.findall(r"(\w+) (-?\d+)", sequence.partition(" owned by ")[0])}
    last = settings["maxvalue" if settings["increment"] > 0 else "minvalue"]
    return " no cycle" not in sequence or (last - settings["start"]) // settings["increment"] < _FEWEST_NUMBERS


def without_unasked_settings(sequence: str, request: str) -> str:
    """Of a sequence's text. Those that decide which numbers it gives always count."""
    unasked = {"cache": r" cache \d+", "owner": " owned by .*"}
    most = re.search(r" maxvalue (\d{10,})", sequence)
    if most and most[1] not in request.replace(",", "") and not runs_out(sequence):
        unasked["max"] = most[0]
    if " no cycle" in sequence and " increment -" not in sequence:
        unasked["min"] = r" minvalue -?\d+"
    for setting, pattern in unasked.items():
        sequence = sequence if speaks_of(setting, request) else re.sub(pattern, "", sequence)
    return sequence
