"""What the English words of a request say about equal values. No I/O here."""

import re

_OF_A_TIE = (
    r"ties?|tied|tie-?break\w*|of several|(if|when) (there (is|are) )?(several|more than one|multiple|two (?!or\b)\w+)"
    r"|share (the|a|one|that)"
)
_OF_A_LATER_KEY = r"then by|and then|(?<=, )then(?= (the )?\w+[.)])|same|equal|identical"
_OF_REPEATS = r"distinct|different|(counts?|counted|only) once"
_KEEPING = re.compile(
    rf"\b(includ\w*|with|keep\w*) (all |any )?ties\b|\b({_OF_A_TIE})\b[^.]{{0,60}}\b(all|both)( of them)?(\.|$)", re.I
)


def speaks_of_ties(request: str) -> bool:
    return re.search(rf"\b({_OF_A_TIE}|{_OF_A_LATER_KEY})\b", request, re.IGNORECASE) is not None


def expects_repeats(request: str) -> bool:
    """Surely so, though the real values may all differ."""
    return re.search(rf"\b({_OF_A_TIE}|{_OF_REPEATS})\b", request, re.IGNORECASE) is not None


def keeps_ties(request: str) -> bool:
    """As "including ties" does, or "on a tie, list all"."""
    return _KEEPING.search(request) is not None
