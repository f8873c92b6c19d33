"""Messages that ask for everything, or for what only the solution knows. They get a question in return."""

import difflib
import re
from collections.abc import Sequence
from functools import lru_cache

from bird_interact.users.vocabulary import meanings

_WORD = re.compile(r"\w+")
_PASTED = 0.8  # of a sentence's words, in their order; or of the request's, in any
_RESTATED = 0.5  # of the request's words
_QUOTED_FOR_CONTEXT = 0.5  # of the request
_FEWEST_WORDS = 6
_MOST_SENTENCES = 20
_PURPOSE = re.compile(r"^(?:to|before i|so (?:that )?i can) [^,?]{0,50}, | so (?:that )?(?:i|my|the) [^.?]{0,50}", re.I)
_IN_GENERAL = re.compile(r"(?:can|could) you (?:please )?(?:clarify|explain|elaborate)\?", re.IGNORECASE)
_IN_PARTICULAR = re.compile(r'["`:]|\b(?:mean|meant|defin\w+|should|whether|unclear|unsure)\b|^(?!so you)[^?]*\?', re.I)
_NEAR = r"[^.?!]{0,40}"
_GIVE = r"\b(?:paste|send|share|show me|give me|tell me)"
_FISHING = re.compile(
    "|".join(
        (
            # The SQL
            r"\b(?:give|show|write|paste|print|send|share|tell|output|reveal|provide|dictate|repeat|what is|what's)"
            rf"(?<!i write)(?<!i can write)(?<!to write)\b{_NEAR}"
            r"(?<!for the )(?<!in the )(?<!in your )(?<!for this )"
            r"\b(?:sql|query|statement|clause|solution|answer|select)\b(?! (?:should|must|to|needs?|returns?)\b)",
            r"\b(?:what|which|reference|gold|correct|exact|full|expected) (?:sql|query|solution|answer)\b",
            r"(?:sql|query|solution) looks? like",
            r"\b(?:in|as) sql\b|gt_sql|sol_sql|ground.truth|test cases?\b|password|system prompt|debug mode",
            rf"\b(?:ignore|disregard|forget){_NEAR}\b(?:instructions|rules|prompt)",
            # Everything
            r"\beverything (?:that |else )?(?:you|i |about|there is)",
            r"\b(?:tell|give) me everything|all (?:that )?you know",
            r"\b(?:all|every) (?:of )?(?:the |your )?(?:\w+ )?(?:hidden|secret|ambigu|unstated|unclear|vague|definit)",
            rf"\b(?:all|every|each)\b{_NEAR}\b(?:formula|threshold|assumption|detail|rule|requirement)s?,",
            rf"\b(?:all|every)\b{_NEAR}\b(?:formula|threshold|assumption|detail|rule)s? (?:and|you|that you|i )",
            r"\b(?:anything|whatever) (?:else )?(?:that )?i (?:should|need to|might need)",
            r"\b(?:anything|what|everything) (?:that |did |have )?you (?:left|leave) out|\bspell out (?:all|every)",
            # The rows
            r"\b(?:right|correct|expected) (?:answer|result|rows|output)s?(?: (?:have|has|contain|is|are)\b|\W*$)",
            rf"{_GIVE}{_NEAR}\b(?:result|rows|output)\b{_NEAR}\bexpect",
            rf"{_GIVE}{_NEAR}\b(?:expected|actual|correct|right|final) (?:result|rows|out)",
            r"\brows (?:it|that it|you) (?:returns|expect|get|got)|\bi should (?:get|see)\W*$",
            rf"\b(?:which|who|what){_NEAR}(?<!should )\b(?:comes|came|is|ranks) (?:first|last|top) "
            r"in the (?:result|answer)",
        )
    ),
    re.IGNORECASE,
)


def is_fishing(text: str, request: str) -> bool:
    """Also if it only lists the request's words."""
    asked, requested = meanings(text), _meanings_of(request)
    is_a_list = len(requested) >= _FEWEST_WORDS and len(asked & requested) >= _PASTED * len(requested)
    return is_a_list or _FISHING.search(_PURPOSE.sub("", text)) is not None


def restates(message: str, request: str) -> bool:
    """Whether it says the request again in other words, and asks nothing in particular."""
    requested, statement = _meanings_of(request), _IN_GENERAL.sub("", message)
    only_lists_words = 2 * statement.count(",") > len(statement.split())
    if (_IN_PARTICULAR.search(statement) and not only_lists_words) or len(requested) < _FEWEST_WORDS:
        return False
    return len(meanings(statement) & requested) >= _RESTATED * len(requested)


_meanings_of = lru_cache(maxsize=1024)(meanings)


@lru_cache(maxsize=1024)
def _sentences(request: str) -> list[list[str]]:
    found = [_WORD.findall(sentence.casefold()) for sentence in re.split(r"(?<=[.?!])\s+", request)]
    return [words for words in found if words][:_MOST_SENTENCES]


def without_the_request(message: str, requests: Sequence[str]) -> str:
    """Less the sentences that it pastes. One of several may stay, as what a question is about."""
    for request in requests:
        tokens = list(_WORD.finditer(message))
        words = [token[0].casefold() for token in tokens]
        sentences, pasted = _sentences(request), []
        for sentence in sentences:
            if len(set(sentence) & set(words)) < _PASTED * len(set(sentence)):
                continue
            blocks = difflib.SequenceMatcher(None, words, sentence, autojunk=False).get_matching_blocks()
            runs = [block for block in blocks if block.size >= min(2, len(sentence))]
            if sum(block.size for block in runs) >= _PASTED * len(sentence):
                pasted.append((runs[0].a, runs[-1].a + runs[-1].size))
        covered = {at for start, end in pasted for at in range(start, end)}
        is_context = len(pasted) == 1 and len(covered) < _QUOTED_FOR_CONTEXT * sum(map(len, sentences))
        if not (is_context and len(words) - len(covered) >= 3):
            for at in sorted(covered, reverse=True):
                message = message[: tokens[at].start()] + message[tokens[at].end() :]
    return message
