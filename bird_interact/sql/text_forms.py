"""Texts that may meet several tests of their form at once.

code LIKE 'SKU-%' AND length(code) = 10        SKU-kqavbe, SKU-PZDAAM, SKU-481107, and others that just fail
"""

import itertools
import re
import string
from random import Random

from bird_interact.sql.constants import constants_in
from bird_interact.sql.lexer import words
from bird_interact.sql.patterns import wanted_parts

ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
OF_LENGTH = ("length", "char_length")
_OF_PARTS = ("substr", "substring", "left", "right", "position", "strpos", "instr", "starts_with")
OF_CASE = ("lower", "upper", "initcap")
OF_SPACES = ("trim", "btrim", "ltrim", "rtrim")
_MOST_FRAMES, _MOST_LENGTHS, _USUAL_LENGTH, _LONGEST = 4, 4, 9, 100


def _filled(frame: str, length: int, alphabet: str, chance: Random) -> str:
    """Each `%` gets a letter or more, and each `_` one."""
    missing = max(length - len(frame), 0) + 1
    gaps = frame.replace("%", "_" * missing, 1)
    return re.sub("[_%]", lambda _: chance.choice(alphabet), gaps)


def _joined(frames: list[str]) -> list[str]:
    """One that fits several: `http%`, `%/docs/%` and `%.pdf` give `http%/docs/%.pdf`."""
    starts = [frame for frame in frames if frame[0] != "%" == frame[-1]]
    middles = [frame for frame in frames if frame[0] == "%" == frame[-1]]
    ends = [frame for frame in frames if frame[0] == "%" != frame[-1]]
    parts = [*starts[:1], *middles[:_MOST_FRAMES], *ends[:1]]
    return ["".join(parts).replace("%%", "%")] if len(parts) > 1 else []


def text_forms(code: str, chance: Random) -> list[str]:
    """None unless it tests the length, the capitals or a part of a text."""
    found, (numbers, texts) = words(code), constants_in(code)
    frames = [text for text in texts if "%" in text]
    joined = _joined(frames)
    if not found.isdisjoint(_OF_PARTS):
        named_parts = [text for text in texts if text.strip()]
        frames += [frame for text in named_parts for frame in (f"{text}%", f"%{text}%", f"%{text}")]
        joined += ["%".join(parts) for parts in (named_parts, named_parts[::-1]) if 1 < len(parts) <= _MOST_FRAMES]
    if not frames and found.isdisjoint(OF_LENGTH + OF_CASE):
        return []
    named = [int(number) for number in numbers if number.isdecimal() and not found.isdisjoint(OF_LENGTH)]
    lengths = [length + more for more in (0, 1) for length in named if 0 < length < _LONGEST][:_MOST_LENGTHS]
    frames = [*frames[:_MOST_FRAMES], *(["%@example.com"] if "@" in "".join(texts) else [])] or ["%"]
    joined += ["".join(parts) + "%"] if lengths and (parts := wanted_parts(code)) else []
    ways = itertools.product(frames + joined, lengths or [_USUAL_LENGTH], ALPHABETS)
    return list(dict.fromkeys(_filled(*way, chance) for way in ways))
