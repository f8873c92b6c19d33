"""Showing an episode in the terminal."""

import textwrap

from bird_interact.cli.terminal import say
from bird_interact.core.record import Record

_SHOWN_LINES = 9


def _block(speaker: str, text: str, style: str) -> None:
    lines = [line for line in text.strip().splitlines() if line.strip()]
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES - 2 : -1] = ["..."]
    say(f"{speaker:>8}  " + textwrap.indent("\n".join(lines), " " * 10).lstrip(), style)


def show_transcript(record: Record) -> None:
    _block("user", record.request, "green")
    for call in record.tool_calls:
        arguments = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
        _block("agent", " ".join([f"{call.name}:", *map(str, arguments)]).removesuffix(":"), "cyan")
        from_user = call.name in ("ask", "submit")
        _block("user" if from_user else "tool", call.output, "green" if from_user else "dim")
    for turn in record.turns[1:]:
        _block(*(("user", turn.content, "green") if turn.role == "user" else ("agent", turn.content, "cyan")))
