"""What the offline user can say about a point or a detail: the fullest reply first, then ones that say less."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache

from bird_interact.core.database import Knowledge
from bird_interact.core.ports import Question
from bird_interact.core.task import Ambiguity, Task
from bird_interact.users import details, leaks, topics
from bird_interact.users.fragments import constants, flat, nest
from bird_interact.users.leaks import numbers
from bird_interact.users.masking import masked
from bird_interact.users.plain_math import without_latex
from bird_interact.users.plain_sql import KEYWORDS, in_words
from bird_interact.users.points import Point, askable, points_of
from bird_interact.users.readings import alias_of, completed, named, names_in, of_content, of_form, rounding_in
from bird_interact.users.topics import is_of_form
from bird_interact.users.vocabulary import meanings

_LONGEST_REQUEST = 4_000
_LONGEST_SENTENCE = 200  # a longer one says more than one thing


Say = Callable[..., str]  # renders one of the user's prompts


def on_point(
    point: Point, question: Question, say: Say, is_introduced: bool, told_of: Collection[Knowledge]
) -> Iterator[str]:
    """With `is_introduced`, the reply has named the point. `told_of` are the entries that it has explained."""
    if answers := [item.answer for item in point.ambiguities if item.answer.strip()]:
        yield say("answer", answer=" ".join(dict.fromkeys(answers)))
    facts = _facts(point, question, ())
    if point.knowledge:
        told = " ".join(_definition(entry, is_introduced) for entry in point.knowledge)
        framed = told if is_introduced else say("answer", answer=told)
        # The snippet may have the labels or the figures that a definition only points to.
        unsaid = [text for text in _own_constants(point) if text.strip("'%") not in told.lower()]
        if any(text[0] == "'" or not numbers(told) for text in unsaid) and (
            rest := _facts(point, question, _others(point, question))
        ):
            yield f"{told} {say('in_the_data', facts=rest)}"
        yield framed
    is_of_phase_1 = point.ambiguities[0] in question.task.ambiguities
    sentence = _own_sentence(point.ambiguities[0], question.task) if is_of_phase_1 else ""
    if facts and point.topics & topics.OF_FORM - {"limit"}:
        yield say("detail", facts=facts)
    # The snippet may spell out a hidden definition, which takes a question of its own.
    names = [entry.knowledge for entry in question.hidden_knowledge if leaks.reveals(facts, entry)]
    rest = _facts(point, question, question.hidden_knowledge) if names else facts
    if facts and not names:
        explains = re.search(r"\bmeans?\b", sentence) or numbers(sentence) & numbers(facts)
        yield f"{sentence if explains else ''} {say('meaning', term=point.term, facts=facts)}".strip()
    if names:
        pointer = say("rests_on", term=point.term, knowledge=" and ".join(names))
        if rest != facts:
            is_known = all(entry in told_of for entry in question.hidden_knowledge if entry.knowledge in names)
            yield f"{say('meaning', term=point.term, facts=rest)} {'' if is_known else pointer}".strip()
        yield say("meaning", term=point.term, facts=facts)
        yield pointer
    yield sentence or say("cannot_explain", term=point.term)


def beyond(point: Point, entry: Point, told: str, question: Question) -> str:
    """What a term's snippet says that the definition behind it, as `told`, does not."""
    nodes, said = nest(point.ambiguities[0].sql_snippet), told.lower()
    content = of_content(nodes)
    facts = {token for token in flat(content) if token in names_in(question.schema) - KEYWORDS and token.isidentifier()}
    facts |= {text.strip("'%").rpartition(".")[2] for text in constants(content) if text[0] == "'"}
    figures = numbers(" ".join(flat(content))) - numbers(told) - {0, 1}
    if figures or "coalesce" in flat(content) or any(fact not in said for fact in facts):
        rest = _facts(point, question, _others(entry, question))
        return "" if meanings(rest) <= meanings(told) and not figures else rest
    return rounding_in(nodes)


def only_subject(point: Point, question: Question) -> Point | None:
    """The hidden entry that a point's snippet spells out, if nothing else could be told of it."""
    if point.knowledge or point.topics & topics.OF_FORM or any(item.answer for item in point.ambiguities):
        return None
    facts = _facts(point, question, ())
    entries = [entry for entry in question.hidden_knowledge if leaks.reveals(facts, entry)]
    if len(entries) != 1 or _facts(point, question, question.hidden_knowledge) not in (facts, entries[0].knowledge):
        return None
    return next((other for other in points_of(question) if entries[0] in other.knowledge), None)


def _definition(entry: Knowledge, is_introduced: bool) -> str:
    text = without_latex(entry.definition or entry.description).rstrip(". ") + "."
    return text if is_introduced else f"{entry.knowledge}: {text}"


def _others(point: Point, question: Question) -> tuple[Knowledge, ...]:
    return tuple(entry for entry in question.hidden_knowledge if entry not in point.knowledge)


def _own_constants(point: Point) -> set[str]:
    return {text for item in point.ambiguities for text in constants(nest(item.sql_snippet)) if text[:2] != "'$"}


def on_detail(topic: str, text: str, question: Question, say: Say) -> Iterator[str]:
    solution = question.task.phases[question.phase].solution
    snippets = tuple(item.sql_snippet for item in question.ambiguities if item.sql_snippet.strip())
    if topic == "columns":
        if names := details.columns(solution, snippets):
            yield say("columns", columns=", ".join(name or say("unnamed_column") for name in names))
        yield say("columns_as_asked")
        return
    # A task that carries its answers lists all that its request leaves open.
    is_complete = any(item.answer for item in question.task.ambiguities + question.ambiguities)
    if not is_complete and (found := details.about(topic, text, solution, snippets)):
        yield say("detail", facts="; ".join(found))
    elif solution and not is_complete and topic in ("scope", "period"):
        # With no condition to tell, a choice between two readings is most often settled by how the rows are linked.
        links = details.about("unmatched", text, solution, snippets) if " or " in text else []
        yield say("no_other_condition", links="; ".join(links))
    yield say("nothing_to_add")


def _facts(point: Point, question: Question, hidden: tuple[Knowledge, ...]) -> str:
    solutions = "\n".join(phase.solution for phase in question.task.phases[: question.phase + 1])
    return _facts_of(point.ambiguities, askable(question), hidden, solutions, names_in(question.schema))


@lru_cache(maxsize=4096)
def _facts_of(
    own: tuple[Ambiguity, ...],
    listed: tuple[Ambiguity, ...],
    hidden: tuple[Knowledge, ...],
    solutions: str,
    columns: frozenset[str],
) -> str:
    terms = {alias: item.term for item in listed if (alias := alias_of(item.sql_snippet)) and not is_of_form(item)}
    terms |= {found[1].lower(): item.term for item in listed if (found := re.search(r"\((\w+)\)$", item.term))}
    texts = []
    for item in own:
        nodes = completed(nest(item.sql_snippet), solutions)
        nodes = named(masked(nodes, hidden) if hidden else nodes, columns, terms)
        texts.append(of_form(item, nodes) or in_words(nodes if is_of_form(item) else of_content(nodes)))
        texts += [] if is_of_form(item) else [rounding_in(nest(item.sql_snippet))]
    return "; ".join(dict.fromkeys(filter(None, texts)))


def _own_sentence(ambiguity: Ambiguity, task: Task) -> str:
    """The sentence of the clear request that explains a term, unless it would settle another term too."""
    sentence = _nearest_sentence(ambiguity.term, task.query, task.amb_user_query)
    others = [item for item in task.user_query_ambiguity.critical_ambiguity if item.term != ambiguity.term]
    is_shared = any(_nearest_sentence(item.term, task.query, task.amb_user_query) == sentence for item in others)
    return "" if is_shared or len(sentence) > _LONGEST_SENTENCE else sentence


@lru_cache(maxsize=4096)
def _nearest_sentence(term: str, clear: str, vague: str) -> str:
    named, already_said = meanings(term), meanings(vague[:_LONGEST_REQUEST])
    sentences = {text: meanings(text) for text in re.split(r"(?<=[.?!])\s+", clear[:_LONGEST_REQUEST].strip())}
    best = max(sentences, key=lambda text: (len(sentences[text] & named), len(sentences[text] - already_said)))
    return best if 2 * len(sentences[best] & named) > len(named) else ""
