"""Tasks and episodes as rows for other tools."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from bird_interact.core.errors import InputError
from bird_interact.core.record import Record
from bird_interact.core.task import OUR_FIELDS, Task
from bird_interact.datasets.privacy import others_can_read_all
from bird_interact.episodes.conversation import rebuilt_messages
from bird_interact.episodes.modes import MODES
from bird_interact.llm.formats import chat_tools
from bird_interact.prompts import SUFFIX, Prompts
from bird_interact.reports.metrics import Json


def gym_rows(tasks: Iterable[Task], taskset: str | None) -> Iterator[Json]:
    """Rows for `gym eval run`; without a taskset, the flat rows that `gym dataset collate` wraps itself."""
    for task in tasks:
        # Gym stores statistics of every field of a dataset, so empty ones would break its check of older rows.
        is_plain = task.model_dump(exclude_defaults=True) == task.model_dump(exclude_defaults=True, exclude=OUR_FIELDS)
        flat = task.model_dump(mode="json", exclude=OUR_FIELDS if is_plain else None)
        for phase in filter(None, (flat, flat["follow_up"])):
            for name in ("other_solutions", "grader", "high_level"):
                if phase.get(name, False) in (None, "", []):
                    del phase[name]
            if phase["conditions"]["order"] is None:
                del phase["conditions"]["order"]
        yield {"task_id": {"taskset": taskset, "task_id": task.instance_id}, "task_input": flat} if taskset else flat


def write_file(path: Path, parts: Iterable[bytes], sources: Iterable[Path] = ()) -> int:
    """The file must not exist yet, is written whole or not at all, and is no more readable than its sources."""
    mode = 0o666 if others_can_read_all(sources) else 0o600
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); name a new file") from None
    try:
        with file:
            return sum(bool(file.write(part)) for part in parts)
    except BaseException:
        path.unlink()
        raise


def write_new(path: Path, lines: Iterable[str], sources: Iterable[Path] = ()) -> int:
    """Returns the number of lines."""
    return write_file(path, (f"{line}\n".encode() for line in lines), sources)


def write_rows(path: Path, rows: Iterable[Json], sources: Iterable[Path] = ()) -> int:
    return write_new(path, map(json.dumps, rows), sources)


def write_prompts(folder: Path) -> int:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists; name a new folder")
    return sum(write_new(folder / f"{name}{SUFFIX}", [text.rstrip("\n")]) for name, text in Prompts().sources.items())


def of_split(records: Iterable[Record], split: str | None) -> Iterator[Record]:
    """A trainer's records hold its evaluations too. Those of the test split are kept only if it is named."""
    for record in records:
        if not record.training or (record.training.split == split if split else record.training.split != "test"):
            yield record


def chat_rows(records: Iterable[Record], min_reward: float, prompts: Prompts) -> Iterator[Json]:
    """Scored episodes as chat messages, holding only what the agent saw and said."""
    for record in records:
        if record.reward is None or record.reward < min_reward:
            continue
        if messages := record.agent.messages or _up_to_the_last_reply(rebuilt_messages(record)):
            tools = {"tools": chat_tools(prompts.tools)} if MODES[record.mode].has_tools else {}
            yield {"messages": messages, **tools, **record.model_dump(include={"task_id", "repeat", "reward"})}


def _up_to_the_last_reply(messages: list[Json]) -> list[Json]:
    """There is nothing to learn after it."""
    while messages and messages[-1]["role"] != "assistant":
        messages.pop()
    return messages
