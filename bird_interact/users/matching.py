"""The words of a text as the leak checks compare them: strictly, without the synonyms that questions are allowed."""

import re

_FILLER = frozenset(
    """a an the of to in on by for and or is are be do does did you your i me my we our it its that this these those
    what which how when who mean means meant should would can could with as at from each per please""".split()  # noqa: SIM905
)
_SAME_MEANING = {"sort": "order", "rank": "order", "ascend": "order", "descend": "order", "round": "decimal"}


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(ing|ed|es|(?<!s)s|e)$", "", word)
    return _SAME_MEANING.get(stem, stem)


def stems(text: str) -> set[str]:
    return {_stem(word) for word in re.findall(r"[^\W_]+", text.casefold()) if word not in _FILLER}


def names_term(question: str, term: str) -> bool:
    # "Signal Quality Indicator (SQI)" is named by either half.
    names, asked = [stems(half) for half in re.split(r"[()]", term)], stems(question)
    return any(len(name & asked) > len(name) / 2 for name in names)
