"""A run as the page wants it: one short row for each episode, and episodes on demand."""

import contextlib
from pathlib import Path
from typing import Any, cast

from bird_interact.core.database import EngineName
from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.replies import sql_block, user_action
from bird_interact.core.task import Task
from bird_interact.core.text import shorten
from bird_interact.datasets.tasks import load_tasks
from bird_interact.runs.brief import why_it_lost
from bird_interact.runs.store import ROLLOUTS, Manifest, parse_record
from bird_interact.sql.lexer import essence

Json = dict[str, Any]

WITHHELD = "(left out of this export)"
_FIRST_LINES, _LINES_AT_ONCE = 500, 5000
_SEARCHED_CHARACTERS = 1500


def recorded_tasks(manifest: Manifest) -> dict[str, Task]:
    """The run's tasks, if its files are still where they were."""
    with contextlib.suppress(InputError, KeyError):
        tasks = load_tasks(manifest.settings["tasks"], manifest.settings.get("gold"), manifest.task_ids)
        return {task.instance_id: task for task in tasks}
    return {}


def row(record: Record) -> Json:
    coins: dict[str, float] = {}
    for call in record.tool_calls:
        if call.coins:
            coins[call.name] = coins.get(call.name, 0) + call.coins
    said = [record.request, *(exchange.question for exchange in record.exchanges)]
    said += [submission.sql for phase in record.phases for submission in phase.submissions]
    return {
        "task": record.task_id,
        "repeat": record.repeat,
        "outcome": record.outcome,
        "reward": record.reward,
        "database": record.database,
        "category": record.category,
        "ending": why_it_lost(record) or record.stop_reason,
        "coins": coins,
        "text": shorten(" ".join(said), _SEARCHED_CHARACTERS),
    }


def detail(record: Record, task: Task | None) -> Json:
    turns = [
        turn.model_dump() | {"sql": sql_block(turn.content) if turn.role == "assistant" else None}
        for turn in record.turns
    ]
    solutions = [phase.solution for phase in task.phases] if task else []
    return record.model_dump(exclude={"agent": {"observations", "messages"}}) | {
        "turns": turns,
        "solutions": solutions,
    }


def without_solutions(record: Record, task: Task | None, by_oracle: bool) -> Record:
    """A copy without what the grader and the user know, nor any SQL that is a solution word for word."""
    record = record.model_copy(deep=True)

    def plain(sql: str) -> str:
        return "".join(essence(sql, cast(EngineName, record.engine))).lower().replace(";", "")

    submissions = [submission for phase in record.phases for submission in phase.submissions]
    if task and not by_oracle:
        secrets = {plain(phase.solution) for phase in task.phases}
    else:  # with no solution to compare with, any accepted answer may be one
        secrets = {plain(submission.sql) for submission in submissions if submission.passed or by_oracle}
    for submission in submissions:
        own_error = submission.reason in ("sql_error", "timeout") and plain(submission.sql) not in secrets
        submission.detail = submission.detail if own_error else ""
        submission.evidence = ""
        submission.sql = WITHHELD if plain(submission.sql) in secrets else submission.sql
    for call in record.tool_calls:
        if (
            isinstance(call.arguments, dict)
            and isinstance(sql := call.arguments.get("sql"), str)
            and (by_oracle or plain(sql) in secrets)
        ):
            tells = call.is_error or (by_oracle and call.name == "execute")  # the teacher's try shows the right rows
            call.arguments["sql"], call.output = WITHHELD, WITHHELD if tells else call.output
    for turn, reply in zip(record.turns[1::2], [*record.turns[2::2], None], strict=False):
        if (sql := sql_block(turn.content)) and plain(sql) in secrets:
            turn.content = f"```sql\n{WITHHELD}\n```"
            if reply and "LINE " in reply.content:  # an error quotes the SQL
                reply.content = WITHHELD
    for exchange in record.exchanges:
        action = user_action(exchange.action)
        exchange.stage1 = exchange.action = exchange.action if action.kind == "labeled" else f"{action.kind}()"
        for rejected in exchange.rejected:
            rejected.reply = WITHHELD
    for error in record.solution_errors:
        error.message = WITHHELD
    return record


class Index:
    """Follows rollouts.jsonl as it grows, and starts again when `resume` replaces it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / ROLLOUTS
        self.edition = 0
        self.rows: list[Json] = []
        self._offsets: list[int] = []
        self._read_to, self._last_line = 0, b""

    def refresh(self) -> bool:
        """Read on, a part at a time so that the page need not wait for a large run. Returns whether there is more."""
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._read_to - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:
                self.edition, self.rows, self._offsets = self.edition + 1, [], []
                self._read_to, self._last_line = file.seek(0), b""
            part = _LINES_AT_ONCE if self.rows else _FIRST_LINES
            for count, line in enumerate(file):
                if count == part:
                    return True
                if not line.endswith(b"\n"):
                    break
                if record := parse_record(line):
                    self.rows.append(row(record))
                    self._offsets.append(self._read_to)
                self._read_to, self._last_line = self._read_to + len(line), line
        return False

    def record(self, number: int) -> Record | None:
        if number >= len(self._offsets):
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[number])
            return parse_record(file.readline())
