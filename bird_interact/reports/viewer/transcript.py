"""An episode as the page shows it. The search and the export read these same blocks."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bird_interact.core.record import Exchange, Record, Submission, ToolCallRecord
from bird_interact.core.replies import split_thinking, sql_block
from bird_interact.reports.viewer.rows import ending, words
from bird_interact.reports.viewer.thoughts import END, Thought, thoughts_by_place
from bird_interact.runs.episode_summary import why_it_lost

_FOLDED_FROM = 400  # characters
_COINS_LEFT = re.compile(r"\n\n\[[\d.]+ of [\d.]+ coins left\]")
_STOP_REASONS = {"failed": "both attempts were wrong", "solved": ""}


@dataclass(slots=True)
class Block:
    kind: Literal["text", "reasoning", "pre", "sql", "table", "diff"]
    text: str
    # An export goes by this. `ours` holds nobody's words and no data; the agent never saw what is `hidden`.
    source: Literal["ours", "request", "question", "agent", "user", "database", "hidden"]
    tone: Literal["", "good", "bad", "warn", "quiet"] = ""
    fold: str = ""  # the label that it is folded under


@dataclass(slots=True)
class Card:
    kind: Literal["facts", "notice", "user", "agent", "solution"]
    title: str
    blocks: list[Block]
    coins: tuple[float, float] | None = None  # left, of the budget


def _facts(record: Record) -> Card:
    stop = "" if record.failure else _STOP_REASONS.get(record.stop_reason, words(record.stop_reason))
    tokens = f"{record.agent.usage.tokens} tokens" if record.agent.usage.tokens else ""
    facts = [record.database, record.category, record.difficulty, stop, f"{record.duration_seconds:.2f} s", tokens]
    if training := record.training:
        facts += [training.split, f"level {training.level}" if training.level else "", training.kind]
    blocks = [Block("text", " · ".join(filter(None, facts)), "ours", "quiet")]
    if training and training.process:
        blocks.append(Block("text", f"Played by {training.process}", "hidden", "quiet"))
    if loss := why_it_lost(record):
        blocks.append(Block("text", f"Lost in {ending(record)}.", "ours", "bad"))
        missed = [term for term in record.critical_ambiguities if term not in record.ambiguities_asked]
        if missed and loss.phase == 1 and loss.cause not in ("broken_task", "wrong_on_twin"):
            blocks.append(Block("text", f"No question was about: {', '.join(missed)}.", "hidden", "bad"))
    return Card("facts", "", blocks)


def _notices(record: Record) -> Iterator[Card]:
    if failure := record.failure:
        if failure.is_final:
            cause = "the task is broken"
        elif failure.is_setup_error:
            cause = "a fault of the setup, which another try will not mend"
        else:
            cause = "an outage, and not the agent's doing"
        kind = Block("text", f"{failure.kind}, in {failure.stage}", "ours", "quiet")
        message = Block("text", failure.message, "hidden" if failure.is_final else "agent")  # it may quote the SQL
        yield Card("notice", f"No reward: {cause}", [kind, message])
    if record.note:
        yield Card("notice", "Note", [Block("text", record.note, "ours")])
    for error in record.solution_errors:
        title = f"Phase {error.phase} of the task is broken ({words(error.kind)})"
        yield Card("notice", title, [Block("text", error.message, "hidden")])


def _stages(exchange: Exchange) -> list[Block]:
    blocks = [Block("text", f"Stage 1 chose {exchange.action}", "hidden", "quiet")]
    if exchange.stage1 != exchange.action:
        blocks.append(Block("pre", exchange.stage1, "hidden", fold="Stage 1 as written"))
    for item in exchange.rejected:
        blocks.append(Block("pre", item.reply, "hidden", fold=f"A reply was stopped: {words(item.reason)}"))
    return blocks


def _verdict(phase: int, submission: Submission) -> list[Block]:
    verdict = f"Phase {phase}: {words(submission.reason)}"
    blocks = [Block("text", verdict, "ours", "good" if submission.passed else "bad")]
    if submission.detail and submission.reason not in ("sql_error", "timeout"):  # the reply has those
        blocks.append(Block("diff", submission.detail, "hidden"))
    if submission.evidence:
        lead = "The rows on which the two differ, as a script to run on a copy of the database:"
        blocks += [Block("text", lead, "hidden"), Block("sql", submission.evidence, "hidden")]
    return blocks


def _thought_blocks(thoughts: Sequence[Thought]) -> list[Block]:
    return [Block("reasoning" if thought.is_reasoning else "text", thought.text, "agent") for thought in thoughts]


def _given(call: ToolCallRecord) -> list[Block]:
    if isinstance(call.arguments, dict) and len(call.arguments) == 1:
        [(name, value)] = call.arguments.items()
        if name in ("sql", "question") and isinstance(value, str):
            return [Block("sql", value, "agent") if name == "sql" else Block("text", value, "question")]
    if call.arguments in (None, {}):
        return []
    return [Block("pre", json.dumps(call.arguments, ensure_ascii=False), "agent")]


def _without_coins(output: str) -> str:
    found = _COINS_LEFT.fullmatch(output, max(0, output.rfind("\n\n[")))
    return output[: found.start()] if found else output


def _outage(record: Record, told: str) -> Card:
    title = f"The {ending(record)} struck here"
    return Card("notice", title, [Block("text", told, "user", fold="What the agent was told")])


class _Walk:
    """Goes through the actions, and pairs each with its verdict or its exchange."""

    def __init__(self, record: Record) -> None:
        self._record, self._thoughts = record, thoughts_by_place(record)
        phases = enumerate(record.phases, 1)
        self._verdicts = [(number, submission) for number, phase in phases for submission in phase.submissions]
        self._exchanges = list(record.exchanges)
        self._failed_in = record.failure.stage if record.failure else None

    def _answer(self, call: ToolCallRecord, output: str) -> list[Block]:
        if call.coins and call.name == "submit" and self._verdicts:
            return [*_verdict(*self._verdicts.pop(0)), Block("text", output, "user")]
        if call.coins and call.name == "ask" and self._exchanges:
            return [*_stages(self._exchanges.pop(0)), Block("text", f"User: {output}", "user", "good")]
        if call.is_error:
            return [Block("text", output, "database", "bad")]
        if call.name == "execute":
            return [Block("table", output, "database")]
        fold = f"{len(output)} characters" if len(output) > _FOLDED_FROM else ""
        return [Block("pre", output, "database", fold=fold)]

    def calls(self) -> Iterator[Card]:
        record = self._record
        left = record.budget or 0
        last_paid = max((at for at, call in enumerate(record.tool_calls) if call.coins), default=None)
        for at, call in enumerate(record.tool_calls):
            left = max(0, left - call.coins)
            coins = (left, record.budget) if record.budget else None
            blocks, output = _thought_blocks(self._thoughts["call", at]) + _given(call), _without_coins(call.output)
            if at == last_paid and call.is_error and call.name == self._failed_in:
                yield Card("agent", call.name, blocks, coins)
                yield _outage(record, output)
            else:
                yield Card("agent", call.name, blocks + self._answer(call, output), coins)

    def turns(self) -> Iterator[Card]:
        record, sql = self._record, None
        last_reply = max((at for at, turn in enumerate(record.turns) if turn.role == "user"), default=0)
        for at, turn in enumerate(record.turns[1:], 1):
            if turn.role == "assistant":
                sql = sql_block(turn.content)
                yield self._said(at, turn.content, sql)
            elif at == last_reply and self._failed_in in ("ask", "submit"):
                yield _outage(record, turn.content)
            elif sql and self._verdicts:
                phase, submission = self._verdicts.pop(0)
                reply = Block("text", turn.content, "user")
                yield Card("user", "User", [*_verdict(phase, submission), reply])
            else:
                is_answer = self._exchanges and self._exchanges[0].reply == turn.content
                stages = _stages(self._exchanges.pop(0)) if is_answer else []
                yield Card("user", "User", [*stages, Block("text", turn.content, "user")])
        if unsent := self._thoughts[END]:
            yield Card("agent", "Agent", _thought_blocks(unsent))

    def _said(self, at: int, content: str, sql: str | None) -> Card:
        inline, text = split_thinking(content)
        blocks = _thought_blocks(self._thoughts["turn", at] + ([Thought(inline, True)] if inline else []))
        if sql:
            blocks += [Block("sql", sql, "agent"), Block("text", text, "agent", fold="The whole message")]
        else:
            blocks.append(Block("text", text, "question" if self._exchanges else "agent"))
        return Card("agent", "Agent", blocks)


def transcript(record: Record, solutions: Sequence[str]) -> list[Card]:
    opening = [Block("pre", turn.content, "database", fold="The whole opening message") for turn in record.turns[:1]]
    walk = _Walk(record)
    request = Card("user", "User", [Block("text", record.request, "request"), *opening])
    steps = [_facts(record), *_notices(record), request]
    steps += [*walk.calls(), *walk.turns()]
    for number, sql in enumerate(solutions, 1):
        steps.append(Card("solution", "", [Block("sql", sql, "hidden", fold=f"Solution of phase {number}")]))
    return steps


def shown_texts(record: Record, steps: list[Card]) -> set[str]:
    """All that a search looks through."""
    texts = {record.task_id, ending(record), *(step.title for step in steps)}
    # As the record and the report spell them.
    loss, reasons = why_it_lost(record), {item.reason for phase in record.phases for item in phase.submissions}
    texts |= {record.outcome, record.stop_reason, loss.cause if loss else "", *reasons}
    return texts | {text for step in steps for block in step.blocks for text in (block.text, block.fold)}
