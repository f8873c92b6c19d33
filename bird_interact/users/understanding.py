"""What a message asks of the offline user: up to three parts, each with its subject."""

import re
from dataclasses import dataclass

from bird_interact.core.ports import Question
from bird_interact.users.fishing import is_fishing, restates, without_the_request
from bird_interact.users.parts import Part, blocks_of
from bird_interact.users.points import Choice, Point, choose, definition_behind, is_named, points_of
from bird_interact.users.topics import ASKS_FOR_A_MEANING, OF_FORM, OFFERS_A_CHOICE
from bird_interact.users.vocabulary import meanings

MOST_PARTS = 3
_LONGEST_MESSAGE, _LONGEST_REQUEST = 4_000, 2_000  # what is read of them, which bounds the time on the event loop
_MOST_QUESTIONS = 4  # that are read in one item of a list
_ON_A_TERM = re.compile(r'\s*What do you mean by "(.+)"\?\s*', re.DOTALL)
_GOES_ON = re.compile(r"(?:or|if|for example|e\.g|is (?:it|that|this)|are (?:you|they|these)|do you mean)\b", re.I)
_ONLY_ASKS_FOR_MORE = meanings("clarify explain elaborate detail more help understand unclear request mean please")


@dataclass(frozen=True)
class Asked:
    part: Part
    choice: Choice
    is_fishing: bool = False

    def continued(self, part: Part, choice: Choice) -> "Asked":
        return Asked(Part(f"{self.part.question} {part.question}", f"{self.part.context} {part.context}"), choice)


def understood(question: Question) -> tuple[list[Asked], bool]:
    """The parts that get a place, and whether there are more. Each item of a list has one before any has two."""
    if on_a_term := _ON_A_TERM.fullmatch(question.text):
        for point in points_of(question):
            if point.term.casefold() == on_a_term[1].casefold():
                return [Asked(Part(question.text, question.text), Choice(point))], False
    follow_ups = [phase.query for phase in question.task.phases[1 : question.phase + 1]]
    requests = [text[:_LONGEST_REQUEST] for text in (question.task.amb_user_query, *follow_ups)]
    whole = question.text[:_LONGEST_MESSAGE]
    message = without_the_request(whole, requests)
    is_only_pasted = len(message) < len(whole) and meanings(message) <= _ONLY_ASKS_FOR_MORE
    if is_only_pasted or not message.strip() or restates(message, requests[-1]):
        return [Asked(Part("", ""), Choice(), is_fishing=True)], False
    blocks = blocks_of(message)
    settled = {line for exchange in question.earlier for line in exchange.action.split("\n")}
    places: dict[tuple[int, int], Asked] = {}
    for number, block in enumerate(blocks[:MOST_PARTS]):
        for within, each in enumerate(_distinct(block[:_MOST_QUESTIONS], question, requests[-1], settled)):
            places[number, within] = each
            settled |= {str(point.action) for point in _subjects(each.choice, question)}
    kept = sorted(sorted(places, key=lambda place: place[::-1])[:MOST_PARTS])
    left_out = [each for place, each in places.items() if place not in kept and each.choice.point]
    return [places[place] for place in kept], len(blocks) > MOST_PARTS or bool(left_out)


def _subjects(choice: Choice, question: Question) -> set[Point]:
    """A term and the entry that it stands for are one subject."""
    entry = choice.point and definition_behind(choice.point, question)
    return {point for point in (choice.point, entry) if point}


def _distinct(block: list[Part], question: Question, request: str, settled: set[str]) -> list[Asked]:
    """A question that only goes on with the one before it is no part of its own."""
    found: list[Asked] = []
    for part in block:
        last = found[-1] if found else None
        goes_on = _GOES_ON.match(part.question) is not None
        if last and last.choice.point and goes_on:
            found[-1] = last.continued(part, last.choice)
        elif is_fishing(part.question, request):
            found.append(Asked(part, Choice(), is_fishing=True))
        else:
            choice = choose(part, question, settled)
            if last and not last.choice.point and (goes_on or choice == last.choice or _proposes(part, choice, last)):
                found[-1] = last.continued(part, choice if choice.point or choice.topic else last.choice)
            elif not last or _is_apart(part, choice, found, question):
                found.append(Asked(part, choice))
    return found


def _proposes(part: Part, choice: Choice, last: Asked) -> bool:
    """Whether it offers a reading of what the question before it wanted explained."""
    is_an_offer = OFFERS_A_CHOICE.match(part.question) and choice.topic not in OF_FORM
    return bool(is_an_offer and ASKS_FOR_A_MEANING.search(last.part.question))


def _is_apart(part: Part, choice: Choice, earlier: list[Asked], question: Question) -> bool:
    """Whether a further question of one item has a subject of its own. "What is the formula?" has none."""
    if any(_subjects(choice, question) & _subjects(each.choice, question) for each in earlier):
        return False
    if not earlier[-1].choice.point or choice.topic in OF_FORM:
        return True
    if choice.point:
        return bool(choice.point.topics & OF_FORM) or is_named(choice.point, part.question) or not part.is_a_sequel
    return not part.is_a_sequel and choice.topic in ("", "scope")
