"""The listed points that a question may settle, and which of them it asks about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from bird_interact.core.database import Knowledge
from bird_interact.core.ports import Question
from bird_interact.core.replies import UserAction
from bird_interact.core.task import Ambiguity
from bird_interact.users import topics
from bird_interact.users.vocabulary import initials, meanings

_LONGEST = 1_500  # characters read of any one text, which bounds the time spent on the event loop
_FEW_WORDS = 2  # a question as short as "What threshold?" need not name anything of the task
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019`'", '""""""')
_SEVERAL_PARTS = re.compile(r"\b(?:and|also)\b|[,;]|\?.*\w", re.DOTALL)

# The evidence for a point. Its topic is enough, and so are a third of its name or three words of its answer.
_WHOLE_NAME = 3.0
_ASKED_TO_DEFINE = 2.5
_TOPIC_OF_FORM = 5.0
_TOPIC = 1.5
_RELATED_WORD = 0.45
_MOST_RELATED_WORDS = 3
_IN_FOCUS = 1.0
_STILL_OPEN = 1.0  # so that a question on two points, asked again, gets the other
_ENOUGH = 0.99
_ENOUGH_AGAINST_A_DETAIL = 1.99  # when the question has a topic of its own that the point does not settle


@dataclass(frozen=True)
class Point:
    """The ambiguities of one phase that go by one term."""

    term: str
    ambiguities: tuple[Ambiguity, ...]
    knowledge: tuple[Knowledge, ...]
    names: tuple[frozenset[str], ...]
    initials: str
    related: frozenset[str]
    topics: frozenset[str]

    @property
    def action(self) -> UserAction:
        return UserAction("labeled", self.term)


@dataclass(frozen=True)
class Choice:
    """A listed point, or else the topic of a detail that is not listed. With neither, the question is refused."""

    point: Point | None = None
    topic: str = ""
    asks_more: bool = False


def askable(question: Question) -> tuple[Ambiguity, ...]:
    """The open phase's ambiguities, then those of phase 1 that a follow-up may build on."""
    if not question.phase:
        return question.ambiguities
    listed = {item.term.casefold() for item in question.ambiguities}
    return question.ambiguities + tuple(
        item for item in question.task.ambiguities if item.term.casefold() not in listed
    )


@lru_cache(maxsize=1024)
def _points(ambiguities: tuple[Ambiguity, ...], hidden: tuple[Knowledge, ...]) -> tuple[Point, ...]:
    by_term: dict[str, list[Ambiguity]] = {}
    for item in ambiguities:
        by_term.setdefault(item.term.casefold(), []).append(item)
    return tuple(_point(items, hidden) for term, items in by_term.items() if term.strip())


def _point(items: list[Ambiguity], hidden: tuple[Knowledge, ...]) -> Point:
    term = items[0].term
    entries = tuple(entry for entry in hidden if any(entry.id in item.deleted_knowledge for item in items))
    # "Signal Quality Indicator (SQI)" is named by either half.
    halves = [half for name in (term, *(entry.knowledge for entry in entries)) for half in re.split(r"[()]", name)]
    texts = [f"{item.answer} {item.sql_snippet}" for item in items]
    texts += [f"{entry.description} {entry.definition}" for entry in entries]
    texts += ["date" for item in items if re.search(r"'\d{4}-\d\d-\d\d", item.sql_snippet)]
    names = tuple(filter(None, map(meanings, halves)))
    related = meanings(" ".join(texts)[:_LONGEST]).difference(*names)
    settled = frozenset().union(*map(topics.settled_by, items))
    return Point(term, tuple(items), entries, names, initials(halves[0]), related, settled)


def choose(question: Question) -> Choice:
    text = " ".join(question.text[:_LONGEST].split())
    points = _points(askable(question), question.hidden_knowledge)
    quoted = _quoted(text, points)
    # A term's own words say nothing of what is asked about it: "top few" is no question about a list's length.
    rest = text.casefold()
    for point in sorted(points, key=lambda point: -len(point.term)):
        if (point in quoted or " " in point.term or not point.topics & topics.OF_FORM) and (
            term := point.term.casefold()
        ) in rest:
            rest = re.sub(rf"(?<!\w){re.escape(term)}(?!\w)", "it", rest)
    if topics.FORBIDDEN.search(rest):
        return Choice()
    asked, words = topics.asked_about(rest, frozenset().union(*(point.topics for point in points))), meanings(text)
    defines = topics.ASKS_FOR_A_MEANING.search(rest) is not None
    shares = {point.term: _share_named(point, words, text) for point in points}
    open_terms = {item.term for item in question.ambiguities}
    candidates = [
        point
        for point in points
        if point.term in open_terms or point in quoted or _is_recalled(point, shares[point.term], asked, defines)
    ]
    # Of two names that are both there, the longer may hold the shorter: "Merit Index" and "merit".
    whole = [name for point in candidates for name in point.names if name <= words]
    candidates = [point for point in candidates if point in quoted or not any(_is_within(point, n) for n in whole)]
    is_on_task = bool(words & _words_of_task(question)) or any(words & point.related for point in points)
    if not (is_on_task or any(shares.values()) or len(words) <= _FEW_WORDS or topics.ADDRESSES_THE_WORK.search(rest)):
        return Choice()
    answered = {exchange.action for exchange in question.earlier}
    focus = _focus(text)

    def evidence(point: Point) -> float:
        share, shared = shares[point.term], point.topics.intersection(asked)
        score = _WHOLE_NAME * share + _RELATED_WORD * min(len(words & point.related), _MOST_RELATED_WORDS)
        score += _TOPIC_OF_FORM if shared & topics.OF_FORM else _TOPIC * bool(shared)
        return score + _ASKED_TO_DEFINE * (defines and _share_named(point, focus, "") == 1)

    def standing(point: Point) -> tuple[bool, float, int]:
        is_meant = point in quoted and (defines or not topics.OF_FORM.intersection(asked))
        lead = _IN_FOCUS * _share_named(point, focus, "") + _STILL_OPEN * (str(point.action) not in answered)
        return is_meant, evidence(point) + lead, len(point.term)

    if "order" in asked and not quoted and (key := _sorted_by(question, candidates)):
        return Choice(key)
    likely = [p for p in candidates if p in quoted or _is_enough(p, evidence(p), shares[p.term], asked, rest, defines)]
    if best := max(likely, key=standing, default=None):
        others = [point for point in likely if point is not best and _SEVERAL_PARTS.search(rest)]
        return Choice(best, asks_more=any(_is_apart(point, best, shares[point.term], asked) for point in others))
    return Choice(topic=_detail(rest, asked, is_on_task))


def _sorted_by(question: Question, points: Sequence[Point]) -> Point | None:
    """Where the request says to sort by something vague, a question on the order is one on that."""
    request = question.task.phases[question.phase].query if question.phase else question.task.amb_user_query
    keys = re.findall(
        r"\b(?:sort|order|rank)(?: them| these)? by (?:the )?([^,.?]{1,60})", request[:_LONGEST].casefold()
    )
    if any("order" in point.topics for point in points):
        return None
    return next((point for point in points if point.term.casefold() in keys), None)


def _focus(text: str) -> frozenset[str]:
    """The words of the first question, without what only sets the scene: a sentence before it, or "for each ..."."""
    sentence = next((part for part in re.split(r"(?<=[.?!]) ", text) if part.endswith("?")), text)
    return meanings(re.sub(r"\b(?:for each|for every|per) \w+", "", sentence))


def _is_within(point: Point, name: frozenset[str]) -> bool:
    return bool(point.names) and name not in point.names and point.names[0] < name


def _quoted(text: str, points: Sequence[Point]) -> list[Point]:
    plain = text.translate(_QUOTES).casefold()
    return [point for point in points if f'"{" ".join(point.term.split()).translate(_QUOTES).casefold()}"' in plain]


def _share_named(point: Point, words: frozenset[str], text: str) -> float:
    if len(point.initials) > 1 and point.initials in text and point.initials in re.findall(r"\w+", text):
        return 1
    return max((len(name & words) / len(name) for name in point.names), default=float(point.term in text))


def _is_recalled(point: Point, share: float, asked: list[str], defines: bool) -> bool:
    """Whether a question in the follow-up goes back to a point of phase 1, whose order and columns no longer hold."""
    if point.topics & topics.OF_FORM:
        return share == 1 and any(len(name) > 1 for name in point.names)
    if topics.OF_FORM.intersection(asked) and not defines:
        return False
    return share > 0.5 or (share > 0 and (defines or bool(point.topics.intersection(asked))))


def _is_enough(point: Point, evidence: float, share: float, asked: list[str], rest: str, defines: bool) -> bool:
    if topics.ABOUT_THE_SCHEMA.search(rest) and share < 1 and "unmatched" not in point.topics.intersection(asked):
        return False
    if point.topics.intersection(asked) or (defines and share):
        return True
    if topics.OF_FORM.intersection(asked) and (share < 1 or "columns" in asked):
        return False
    return evidence >= (_ENOUGH_AGAINST_A_DETAIL if asked else _ENOUGH)


def _is_apart(point: Point, best: Point, share: float, asked: list[str]) -> bool:
    if share == 1:
        return not any(name <= other for name in point.names for other in best.names)
    return bool((point.topics - best.topics).intersection(asked) & (topics.OF_FORM | {"threshold"}))


def _detail(rest: str, asked: list[str], is_on_task: bool) -> str:
    """The topic of a question that is about the task and about nothing listed."""
    if topics.ABOUT_THE_SCHEMA.search(rest):
        return ""
    if of_form := [topic for topic in asked if topic in topics.OF_FORM]:
        return of_form[0]
    if not is_on_task:
        return ""
    if asked:
        return asked[0]
    if topics.ASKS_FOR_A_MEANING.search(rest):
        return "measure"
    return "scope" if topics.OFFERS_A_CHOICE.search(rest) else ""


def _words_of_task(question: Question) -> frozenset[str]:
    phase = question.task.phases[question.phase]
    return _words_of(f"{question.task.amb_user_query} {phase.query} {phase.solution}"[: 4 * _LONGEST])


_words_of = lru_cache(maxsize=1024)(meanings)
