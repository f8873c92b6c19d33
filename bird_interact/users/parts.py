"""Cutting a message into the parts that are answered one by one.

I need to check two things:
1. Is the score just `points`? Or is it weighted?       one part, of two questions
2. How should I sort, and how many do you want?         one part, with a second that may get a place of its own
"""

import re
from dataclasses import dataclass

_ITEM = re.compile(r"([ \t]*)(?:\(?(?:\d{1,2}|[a-h])[.)]|[-*•])[ \t]+")
_ITEM_IN_A_LINE = re.compile(r"(?<=[?:.;,]) (?:and )?(?=\(?\d[.)] |\([a-d]\) )")
_OFFERS_OPTIONS = re.compile(
    r"you mean\b|referring to|refer to|(?:do|would) you (?:want|like|prefer)|should (?:i|it|the)\b|options|for example"
    r"|\bis (?:it|that|this)\b|\bwhich (?:one|of)\b|\?",
    re.IGNORECASE,
)
_ONLY_INTRODUCES = re.compile(r"(?:clarify|confirm|help|tell me|check|answer)[^?\"]{0,30}\?$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[?!])[\"')]? +|(?<!e\.g)(?<!i\.e)(?<!vs)(?<!etc)\.[\"')]? +(?=[A-Z\"`])")
_NEXT_CLAUSE = re.compile(
    r"(?:[,;] (?:and |also |plus )*| and (?:also )?)"
    r"(?=(?:(?:by|in|to|on|for|at|below|above) )?(?:what|which|how|whether)\b(?! (?:is|are|has|have) (?:not )?\w+ed\b))"
    r"|(?:, and|;|, also,?) (?=(?:should|do|does|is|are|can|when|by|for)\b)",
    re.IGNORECASE,
)
_OPENS_A_QUESTION = re.compile(r"\b(?:what|which|how|whether|should|do|does|is|are|when|where)\b", re.IGNORECASE)
_ASKS = re.compile(
    r"\?|\b(?:please|tell me|let me know|need to know|also (?:need|like|want)|(?:not|un)\s?(?:sure|clear)"
    r"|clarif\w+ (?:on )?(?:what|which|how))",
    re.IGNORECASE,
)
_SEVERAL_QUOTED = re.compile(r'(?<=")(?:,? and |,? or |, ?)(?=(?:the |a |by )?")')
_OF_THE_MESSAGE = re.compile(r"clarify so|so (?:that )?i can|let me know\W*$|thank|^please specify", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """`question` is what it asks. `context` has that with what leads up to it, and the readings that it offers."""

    question: str
    context: str
    is_a_sequel: bool = False  # a later sentence of an item of a list, which as a rule keeps to its subject


def blocks_of(message: str) -> list[list[Part]]:
    """For each item of a list or paragraph, the questions in it."""
    texts = _blocks(message)
    blocks = [parts for text in texts if (parts := _parts(text, len(texts) > 1))]
    return blocks or [[Part(message, message)]]


def _blocks(message: str) -> list[str]:
    lines = [line for text in message.splitlines() for line in _ITEM_IN_A_LINE.split(text)]
    blocks: list[str] = []
    scene, are_options, first_item = "", False, None
    for line in filter(str.strip, lines):
        item = _ITEM.match(line)
        text = line[item.end() if item else 0 :].strip().replace("**", "")
        if not item:
            first_item = None
            is_question = bool(_ASKS.search(text) or (text.endswith(":") and _OFFERS_OPTIONS.search(text)))
            if blocks and re.match(r"options|for example|e\.g|or\b", text, re.IGNORECASE):
                blocks[-1] += f" {text}"
            elif is_question and not _ONLY_INTRODUCES.search(text) and not _introduces_items(text):
                blocks.append(f"{scene} {text}".strip())
                scene = ""
            else:
                scene = "" if _introduces_items(text) else text
            are_options = bool(blocks) and blocks[-1].endswith(text) and bool(_OFFERS_OPTIONS.search(text))
            continue
        style = item[0].strip()[-1], len(item[1])
        first_item = first_item or style
        if blocks and (are_options or style != first_item):
            blocks[-1] += f" ({text.rstrip('?')})"
        else:
            blocks.append(text if _ASKS.search(text) or text.endswith(":") else f"{text}?")
    return blocks


def _introduces_items(text: str) -> bool:
    return text.endswith(":") and not _OFFERS_OPTIONS.search(text)


def _parts(block: str, is_an_item: bool) -> list[Part]:
    sentences = [sentence for sentence in _SENTENCE_END.split(block) if sentence.strip()]
    asking = [at for at, text in enumerate(sentences) if _ASKS.search(text) and not _OF_THE_MESSAGE.search(text)]
    if not asking:
        return [] if _OF_THE_MESSAGE.search(block) else [Part(block, block)]
    parts = []
    for number, at in enumerate(asking):
        start, end = asking[number - 1] + 1 if number else 0, asking[number + 1] if number + 1 < len(asking) else None
        before, after = " ".join(sentences[start:at]), " ".join(sentences[at + 1 : end])
        clauses = _clauses(sentences[at])
        parts += [Part(text, f"{before} {text} {after}".strip(), is_an_item and number > 0) for text in clauses]
    return parts


def _clauses(sentence: str) -> list[str]:
    clauses: list[str] = []
    for text in _NEXT_CLAUSE.split(sentence):
        if clauses and not _OPENS_A_QUESTION.search(re.sub(r'"[^"]*"|^when you \w+', "", clauses[-1], flags=re.I)):
            clauses[-1] += f", {text}"  # as in: For "top", how many?
        else:
            clauses.append(text)
    if len(clauses) == 1 and re.match(r"what (?:exactly )?(?:do|does|is|are)\b", sentence, re.IGNORECASE):
        first, *others = _SEVERAL_QUOTED.split(sentence)
        return [first, *(f"What is meant by {text}" for text in others)]
    return clauses
