"""A person in the agent's seat."""

import asyncio
import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from bird_interact.cli.terminal import say
from bird_interact.core.actions import TOOLS, Action, Message, ToolCall
from bird_interact.core.dialect import Dialect
from bird_interact.core.record import Mode
from bird_interact.core.replies import fenced
from bird_interact.episodes.episode import Episode
from bird_interact.episodes.modes import MODES
from bird_interact.processes.paths import private_part
from bird_interact.prompts import Prompts
from bird_interact.sql.lexer import statements

_COMMANDS = {
    "/schema": "get_schema",
    "/meanings": "get_all_column_meanings",
    "/meaning": "get_column_meaning",
    "/names": "get_all_external_knowledge_names",
    "/define": "get_knowledge_definition",
    "/knowledge": "get_all_knowledge_definitions",
    "/ask": "ask",
    "/submit": "submit",
}


def _help(mode: Mode, prompts: Prompts) -> str:
    common = "SQL may span lines, and ends with a semicolon. Up and down recall history. /quit ends the episode."
    if not MODES[mode].has_tools:
        return f"Type a question, or /submit SQL. {common}"
    rows = [
        (" ".join([name, *map(str.upper, TOOLS[tool].arguments.model_fields)]), tool)
        for name, tool in _COMMANDS.items()
    ]
    return "\n".join(
        [*(f"{usage:<33} {prompts.describe(TOOLS[tool])}" for usage, tool in [("SQL", "execute"), *rows]), common]
    )


def _parts(text: str) -> tuple[str, str]:
    """The command, if there is one, and the rest."""
    if not text.lstrip().startswith("/") or text.lstrip().startswith("/*"):
        return "", text.strip()
    command, *rest = text.split(maxsplit=1)
    return command.lower(), "".join(rest).strip()


class Terminal:
    def __init__(self, mode: Mode, dialect: Dialect) -> None:
        self._mode, self._dialect = mode, dialect
        self._prompt: PromptSession[str] | None = None
        if sys.stdin.isatty():
            keys = KeyBindings()
            keys.add("enter")(self._on_enter)
            completer = WordCompleter([*_COMMANDS, "/help", "/quit"], sentence=True)
            (file := private_part("play-history")).touch(mode=0o600)
            history = FileHistory(file)
            self._prompt = PromptSession(
                "> ",
                multiline=True,
                key_bindings=keys,
                history=history,
                completer=completer,
                complete_while_typing=False,
            )

    def _on_enter(self, event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if self._is_whole(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    def _is_whole(self, text: str) -> bool:
        command, rest = _parts(text)
        if not (command == "/submit" or (rest and not command and MODES[self._mode].has_tools)):
            return True
        found = list(statements(rest, self._dialect))
        return bool(found) and found[-1].end > found[-1].start + len(found[-1].text)

    async def _read(self) -> str:
        if self._prompt:
            return await self._prompt.prompt_async(handle_sigint=False)
        text = ""
        while line := await asyncio.to_thread(sys.stdin.readline):
            if self._is_whole(text := text + line):
                break
        if not text:
            raise EOFError
        return text

    def _action(self, command: str, rest: str) -> Action | None:
        if not MODES[self._mode].has_tools:
            return (
                {"/submit": Message(fenced(rest)), "/ask": Message(rest), "": Message(rest)}.get(command)
                if rest
                else None
            )
        if not (tool := _COMMANDS.get(command) if command else "execute"):
            return None
        fields = TOOLS[tool].arguments.model_fields
        values = rest.replace(".", " ").split() if len(fields) > 1 else [rest]
        return ToolCall(tool, dict(zip(fields, values, strict=False)))

    async def play(self, episode: Episode) -> None:
        say(f"{episode.opening}\n")
        say(_help(self._mode, episode.prompts), "dim")
        while not episode.done:
            try:
                command, rest = _parts(await self._read())
            except KeyboardInterrupt:  # it clears the line, as in a shell
                continue
            except EOFError:
                return
            if command == "/quit":
                return
            if not (command or rest):
                continue
            if action := self._action(command, rest):
                observation = await episode.step(action)
                say(observation.text, "red" if observation.is_error else "")
            else:
                say(_help(self._mode, episode.prompts), "dim")
