"""Making foreign text safe to store."""

import math
from typing import Any

MAX_NESTING = 64
MONTHS = tuple(
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
NUMBER_WORDS = tuple(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty""".split()  # noqa: SIM905
)


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def storable(value: Any, depth: int = 0) -> Any:
    """A copy of `value` that is strict JSON."""
    if isinstance(value, str):
        return valid_unicode(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if depth >= MAX_NESTING:
        return "(nested too deeply)"
    if isinstance(value, dict):
        return {valid_unicode(str(key)): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item, depth + 1) for item in value]
    return valid_unicode(str(value))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def decode_file(raw: bytes, encoding: str = "utf-8-sig") -> str:
    """Raises ValueError. In a file that has newlines, a lone carriage return is data."""
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
