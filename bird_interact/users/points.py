"""The listed points that a question may settle, and which of them it asks about."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bird_interact.core.database import Knowledge
from bird_interact.core.ports import Question
from bird_interact.core.replies import UserAction
from bird_interact.core.task import Ambiguity
from bird_interact.users import topics
from bird_interact.users.fragments import flat, nest
from bird_interact.users.parts import Part
from bird_interact.users.plain_sql import bare
from bird_interact.users.readings import of_content
from bird_interact.users.vocabulary import initials, meanings

_LONGEST = 1_500  # characters read of any one text, which bounds the time spent on the event loop
_FEW_WORDS = 2  # a question as short as "What threshold?" need not name anything of the task
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019`'", '""""""')
_PHRASE = re.compile(r'"([^"]{2,80})"|(?<!\w)\'([^\']{2,80})\'(?!\w)')
_MEANING_OF = re.compile(r'\b(?:by|say|for|mention) (?:the )?["\u201c]([^"\u201d]{2,80})["\u201d]', re.IGNORECASE)
_UNQUOTED = re.compile(r'\b(meant? by|how much is) (the )?([^"?.,;(]{2,80}?) ?(?=[?.,;(]|$)')
_IDENTIFIER = re.compile(r"`[^`]*`")
_TOKENS_OF_A_START = 5
_ALIKE = 0.5  # of the words of a quoted phrase and a name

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


@dataclass(frozen=True, eq=False)
class Point:
    """The ambiguities of one phase that go by one term."""

    term: str
    ambiguities: tuple[Ambiguity, ...]
    knowledge: tuple[Knowledge, ...]
    names: tuple[frozenset[str], ...]
    initials: str
    related: frozenset[str]
    topics: frozenset[str]
    code: str  # its snippets and definitions, in small letters

    @property
    def action(self) -> UserAction:
        return UserAction("labeled", self.term)


@dataclass(frozen=True)
class Choice:
    """A listed point, or else the topic of a detail that is not listed. With neither, the question is refused."""

    point: Point | None = None
    topic: str = ""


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
    return Point(term, tuple(items), entries, names, initials(halves[0]), related, settled, " ".join(texts).lower())


def points_of(question: Question) -> tuple[Point, ...]:
    return _points(askable(question), question.hidden_knowledge)


def definition_behind(point: Point, question: Question) -> Point | None:
    """The hidden entry that a term is only another name for."""
    entries = [other for other in points_of(question) if other.knowledge and other is not point]
    if point.knowledge or point.topics & topics.OF_FORM or any(item.answer for item in point.ambiguities):
        return None
    mine = _core(point)
    # Some snippets are cut short.
    alike = (
        other for other in entries if _core(other)[: len(mine) - 1] == mine[:-1] and len(mine) > _TOKENS_OF_A_START
    )
    is_cut = point.ambiguities[0].sql_snippet.count("(") > point.ambiguities[0].sql_snippet.count(")")
    return next((other for other in entries if mine and mine == _core(other)), next(alike, None) if is_cut else None)


@lru_cache(maxsize=4096)
def _core(point: Point) -> tuple[str, ...]:
    return tuple(flat(bare(of_content(nest(point.ambiguities[0].sql_snippet)))))


def choose(part: Part, question: Question, settled: Collection[str]) -> Choice:
    """What leads up to a question, and the readings that it offers, count only where it is unclear by itself."""
    choice = _choose(part.question, question, settled)
    if part.context != part.question and not (choice.point and is_named(choice.point, part.question)):
        is_clear = choice.topic in topics.OF_FORM or (choice.point and choice.point.topics & topics.OF_FORM)
        wider = choice if is_clear else _choose(part.context, question, settled)
        return wider if wider.point or not (choice.point or choice.topic) else choice
    return choice


def is_named(point: Point, text: str) -> bool:
    return _share_named(point, meanings(text), text) >= _ALIKE


def _choose(text: str, question: Question, settled: Collection[str]) -> Choice:
    text, points = " ".join(text[:_LONGEST].split()), points_of(question)
    quoted = _quoted(text, points)
    columns = [name.rpartition(".")[2].lower() for name in re.findall(r"`([\w.]{4,})`", text)]
    # A term's own words say nothing of what is asked about it: "top few" is no question about a list's length.
    rest = _IDENTIFIER.sub("it", text).casefold()
    for point in sorted(points, key=lambda point: -len(point.term)):
        if (point in quoted or " " in point.term or not point.topics & topics.OF_FORM) and (
            term := point.term.casefold()
        ) in rest:
            rest = re.sub(rf"(?<!\w){re.escape(term)}(?!\w)", "it", rest)
    asked, words = topics.asked_about(rest, frozenset().union(*(point.topics for point in points))), meanings(text)
    defines = topics.ASKS_FOR_A_MEANING.search(rest) is not None
    shares = {point.term: _share_named(point, words, text) for point in points}
    if not quoted and (phrase := _MEANING_OF.search(text)):  # a word that it shares by chance does not name a point
        shares |= {p.term: _share_named(p, meanings(phrase[1]), "") for p in points if shares[p.term] < 1}
        if not any(shares.values()) and meanings(phrase[1]) <= _words_of_task(question):
            return Choice(topic=_detail(rest.replace(phrase[1].casefold(), "it"), asked, is_on_task=True))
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
    is_on_task |= "condition" in asked  # hardly anything else is asked in that way
    if not (is_on_task or any(shares.values()) or len(words) <= _FEW_WORDS or topics.ADDRESSES_THE_WORK.search(rest)):
        return Choice()
    focus = _focus(text)

    def evidence(point: Point) -> float:
        share, shared = shares[point.term], point.topics.intersection(asked)
        related = len(words & point.related) + sum(column in point.code for column in columns)
        if "threshold" in asked and not point.topics & {"threshold", "condition", "limit", "measure"}:
            share /= 2  # it is only mentioned
        score = _WHOLE_NAME * share + _RELATED_WORD * min(related, _MOST_RELATED_WORDS)
        score += _TOPIC_OF_FORM if shared & topics.OF_FORM else _TOPIC * bool(shared)
        return score + _ASKED_TO_DEFINE * (defines and _share_named(point, focus, "") == 1)

    def standing(point: Point) -> tuple[bool, float, int]:
        is_meant = point in quoted and (defines or not topics.OF_FORM.intersection(asked))
        lead = _IN_FOCUS * _share_named(point, focus, "") + _STILL_OPEN * (str(point.action) not in settled)
        return is_meant, evidence(point) + lead, len(point.term)

    if "order" in asked and not quoted and (key := _sorted_by(question, candidates)):
        return Choice(key)
    likely = [p for p in candidates if p in quoted or _is_enough(p, evidence(p), shares[p.term], asked, rest, defines)]
    if best := max(likely, key=standing, default=None):
        return Choice(best)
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
    """Those whose terms it quotes or asks about by name, or else the nearest to what it quotes first."""
    plain = _UNQUOTED.sub(r'\1 "\3" "\2\3"', text.translate(_QUOTES).casefold())
    exact = [point for point in points if f'"{" ".join(point.term.split()).translate(_QUOTES).casefold()}"' in plain]
    phrase = _PHRASE.search(text.replace("\u201c", '"').replace("\u201d", '"'))
    words = meanings(phrase[0]) if phrase and not exact else frozenset()
    likeness = {
        point: max((len(name & words) / len(name | words) for name in point.names), default=0) for point in points
    }
    most = max(likeness.values(), default=0)
    return exact or [point for point in points if likeness[point] == most >= _ALIKE]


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
    of_form = topics.OF_FORM.intersection(asked) - {"columns", "limit"}
    if of_form and not point.topics & of_form and share < 1:  # rounding a score is no question on the score
        return False
    if point.topics.intersection(asked) or (defines and share):
        return True
    if topics.OF_FORM.intersection(asked) and (share < 1 or ("columns" in asked and " " not in point.term)):
        return False
    return evidence >= (_ENOUGH_AGAINST_A_DETAIL if asked else _ENOUGH)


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
