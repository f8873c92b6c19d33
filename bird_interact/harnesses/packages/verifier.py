"""What runs as the verifier of an exported package: the agent's files, submitted to a real episode."""

import asyncio
import sys
from pathlib import Path

from bird_interact.core.actions import MAX_SQL_CHARACTERS, ToolCall
from bird_interact.core.record import Record
from bird_interact.core.settings import Settings
from bird_interact.datasets.tasks import load_tasks
from bird_interact.environment import Environment

ANSWER_FILES = ("answer.sql", "follow_up.sql")


def _answer(file: Path) -> str:
    # A link could point at the solutions, which have arrived by now.
    if file.is_symlink() or file.parent.is_symlink() or not file.is_file():
        return ""
    try:
        with file.open(encoding="utf-8-sig") as text:
            return text.read(MAX_SQL_CHARACTERS + 1)
    except UnicodeDecodeError:
        print(f"{file} is not UTF-8, so it counts as no answer", file=sys.stderr)
        return ""


async def _grade(folder: Path, answers: Path) -> Record:
    [task] = load_tasks(folder / "tasks.jsonl")
    settings = Settings.model_validate_json((folder / "settings.json").read_text())
    async with Environment(folder, settings) as environment, await environment.open(task) as episode:
        for phase, name in enumerate(ANSWER_FILES):
            if episode.phase == phase and not episode.done:
                await episode.step(ToolCall("submit", {"sql": _answer(answers / name)}))
        return await episode.finish()


def main(folder: str, answers: str, reward_file: str) -> None:
    Path(reward_file).unlink(missing_ok=True)
    record = asyncio.run(_grade(Path(folder), Path(answers)))
    if record.failure:  # no reward file, which the harness reports as an error and not as 0
        sys.exit(record.failure.message)
    Path(reward_file).write_text(f"{record.reward}\n")
