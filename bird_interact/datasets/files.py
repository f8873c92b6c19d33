"""Reading JSON and JSON Lines as people really save them. Every file that users bring comes through here."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from bird_interact.core.errors import InputError, describe_invalid
from bird_interact.core.text import decode_file, storable

Model = TypeVar("Model", bound=BaseModel)

MAX_FILE_BYTES = 2**30
_LFS_POINTER = b"version https://git-lfs"
_SPACE = re.compile(r"[\s\ufeff]*")  # joined files keep their byte order marks
_SPACE_OR_COMMA = re.compile(r"[\s\ufeff,]*")
_STRING_OR_SLIP = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?://|#|```).*|,(?=\s*+[}\]])')
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # data frames write NaN for "absent"


def check_file(path: Path) -> bytes:
    """The first bytes of a file that is readable and is not a stand-in for its data."""
    return read_bytes(path, head=65_536)


def read_bytes(path: Path, head: int | None = None) -> bytes:
    """All of them, or only the first `head`."""
    try:
        if head is None and path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: it is larger than {MAX_FILE_BYTES // 2**20} MB; split it")
        with path.open("rb") as file:
            content = file.read(head)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    if content.startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not the data; run `git lfs pull`, or download it again")
    return content


def read_text(path: Path, is_json: bool = False) -> str:
    """UTF-8, or what the json library finds."""
    content = read_bytes(path)
    try:
        return decode_file(content, json.detect_encoding(content)) if is_json else decode_file(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _as_strict_json(text: str) -> str:
    """Blank out what hand-editing leaves: comments, code fences and trailing commas. Every line keeps its place."""
    return _STRING_OR_SLIP.sub(
        lambda found: found.group() if found.group()[0] == '"' else " " * len(found.group()), text
    )


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a JSON Lines file or a JSON array, with its place for error messages."""
    text = _as_strict_json(read_text(path, is_json=True))
    position, line, counted = _skip(_SPACE, text, 0), 1, 0
    in_array = text.startswith("[", position)
    if in_array:
        position += 1
    while (position := _skip(_SPACE_OR_COMMA, text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        place = f"{path}, line {line}"
        if in_array and text[position] == "]":
            position, in_array = position + 1, False
            continue
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            where = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            raise InputError(f"{place}: not valid JSON ({where}); each record must be one JSON object") from None
        except (RecursionError, ValueError):
            raise InputError(f"{place}: the record is nested too deeply or holds an oversized number") from None
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected a JSON object, as in {{...}}, but found {type(value).__name__}")
        yield place, storable(value)
    if in_array:
        raise InputError(f"{path}: the JSON array is never closed, so the file may be cut short")


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def validated(model: type[Model], data: Any, place: str, context: str | None = None) -> Model:
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise InputError(f"{place}: {describe_invalid(error)}") from None


def digest(paths: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
