"""What the English words of a request say about equal values. No I/O here."""

import re

_OF_A_TIE = (
    r"(ties?|tied)(?! to\b)|tie-?break\w*|of several|share (the|a|one|that)"
    r"|(if|when) (there (is|are) )?(several|more than one|multiple|two (?!or\b)\w+)"
)
_OF_A_LATER_KEY = r"then by|and then|(?<=, )then(?= (the )?(\w+est )?\w+[.)])|same|equal|identical"
_BESIDE_A_REPEAT = re.compile(r"\b(?:distinct|different|same|equal) \w+(?: \w+)?", re.IGNORECASE)
_OF_TAKING_ONCE = re.compile(r"\b(distinct|different|once)\b", re.IGNORECASE)
_KEEPING = re.compile(
    r"\b(includ\w*|keep\w*|with) (all |any )?ties\b(?! \w+(ed|en|ing)\b)|\b(all|every|each) tied\b"
    rf"|\b({_OF_A_TIE})\b[^.]{{0,60}}\b(all|both)( of them| their\b|\.|$)",
    re.IGNORECASE,
)
_LEAVING_OPEN = re.compile(r"arbitrar|any one|either|no need|will do|not matter", re.IGNORECASE)


def speaks_of_ties(request: str) -> bool:
    return re.search(rf"\b({_OF_A_TIE}|{_OF_A_LATER_KEY})\b", request, re.IGNORECASE) is not None


def expects_ties(request: str) -> bool:
    """Surely so, though the real values may all differ."""
    is_said = re.search(rf"\b({_OF_A_TIE})\b", request, re.IGNORECASE) is not None
    return is_said and not _LEAVING_OPEN.search(request)


def expects_repeats(request: str, column: str) -> bool:
    """In a column that is ranked by or taken once. "Different crops" says nothing of a farm's size."""
    beside = " ".join(_BESIDE_A_REPEAT.findall(request)).lower() if _OF_TAKING_ONCE.search(request) else ""
    return expects_ties(request) or any(f" {word}" in beside for word in re.findall("[a-z]{3,}", column.lower()))


def keeps_ties(request: str) -> bool:
    """As "including ties" does, or "on a tie, list all"."""
    return expects_ties(request) and _KEEPING.search(request) is not None
