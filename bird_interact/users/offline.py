"""A deterministic user that needs no model. It answers a message part by part."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from bird_interact.core.database import Knowledge
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange, RejectedReply
from bird_interact.core.replies import UserAction
from bird_interact.prompts import Prompts
from bird_interact.users import offline_replies
from bird_interact.users.guard import objection
from bird_interact.users.points import Point, definition_behind
from bird_interact.users.proposals import verdict
from bird_interact.users.understanding import Asked, understood

_REFUSED = UserAction("unanswerable")


class OfflineUser:
    name = "offline"

    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts

    async def answer(self, question: Question) -> Exchange:
        return _Reply(question, self._prompts).exchange()


@dataclass
class _Reply:
    question: Question
    prompts: Prompts
    actions: list[UserAction] = field(default_factory=list)
    rejected: list[RejectedReply] = field(default_factory=list)
    repetitions: list[str] = field(default_factory=list)  # answers that only point to an earlier one
    told_of: list[Knowledge] = field(default_factory=list)  # the hidden entries that this reply explains
    sayings: int = 0

    def exchange(self) -> Exchange:
        question, (asked, has_more) = self.question, understood(self.question)
        self.told_of = [entry for each in asked if each.choice.point for entry in each.choice.point.knowledge]
        texts = [self._answer(each) for each in asked]
        while texts[-1] in self.repetitions:
            texts.pop()
        if not any(texts):
            reply = self._say("what_is_unclear" if all(each.is_fishing for each in asked) else "refusal")
        else:
            texts = [text or self._say("not_that_part") for text in texts]
            if len(texts) > 1:
                texts = [self._say(f"part_{place}", answer=text) for place, text in enumerate(texts, 1)]
            reply = "\n".join([*texts, self._say("one_at_a_time")] if has_more else texts)
        action = "\n".join(map(str, dict.fromkeys(self.actions or [_REFUSED])))
        fell_back = bool(self.rejected) and not self.actions
        return Exchange(
            phase=question.phase + 1, question=question.text, stage1=action, action=action, reply=reply,
            rejected=self.rejected, fell_back=fell_back,
        )  # fmt: skip

    def _say(self, name: str, **values: object) -> str:
        """In one of the prompt's wordings, by the task, the episode and how far the talk has come."""
        question, self.sayings = self.question, self.sayings + 1
        seed = f"{question.task.instance_id} {question.seed} {len(question.earlier)} {self.sayings}"
        return self.prompts.render_one_of(f"user/{name}", zlib.crc32(seed.encode(errors="replace")) >> 8, **values)

    def _answer(self, asked: Asked) -> str:
        question, point, topic = self.question, asked.choice.point, asked.choice.topic
        if not point:
            replies = offline_replies.on_detail(topic, asked.part.context, question, self._say) if topic else iter(())
            return self._first_allowed(replies, UserAction("unlabeled", topic))
        entry = definition_behind(point, question) or offline_replies.only_subject(point, question)
        if point.action in self.actions or (entry and entry.action in self.actions):
            self.actions.append(point.action)
            self.repetitions.append(self._say("as_above", term=point.term))
            return self.repetitions[-1]
        if entry and (told := self._on(entry, is_introduced=True)):
            self.actions.append(point.action)
            reply = f"{self._say('another_name', term=point.term, knowledge=entry.term)} {told}"
            if (rest := offline_replies.beyond(point, entry, told, question)) and not objection(
                rest, question, entry.action
            ):
                reply += f" {self._say('in_the_data', facts=rest)}"
        else:
            reply = self._on(point)
        is_right = verdict(asked.part.question, point, entry, question.schema) if reply else None
        return reply if is_right is None else f"{self._say('yes' if is_right else 'no')} {reply}"

    def _on(self, point: Point, is_introduced: bool = False) -> str:
        self.told_of += point.knowledge
        replies = offline_replies.on_point(point, self.question, self._say, is_introduced, self.told_of)
        return self._first_allowed(replies, point.action)

    def _first_allowed(self, replies: Iterator[str], action: UserAction) -> str:
        for reply in replies:
            if not (reason := objection(reply, self.question, action)):
                self.actions.append(action)
                return reply
            self.rejected.append(RejectedReply(reason=reason, reply=reply))
        return ""
