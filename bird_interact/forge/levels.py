"""Difficulty as a setting: the ten levels of `levels.yaml`, validated."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from bird_interact.core.errors import InputError

Chance = Annotated[float, Field(ge=0, le=1)]
Kind = Literal[
    "listing", "total", "summary", "unmatched", "leaders", "trend",
    "update", "delete", "new_column", "view", "summary_table", "function", "trigger",
]  # fmt: skip
FollowUpKind = Literal["constraint_change", "attribute_change", "topic_pivot", "result_based", "state_change"]
HIGHEST = 10


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Level(_Data):
    number: int
    weight: PositiveInt  # in the default mix
    tier: Literal["Easy", "Medium", "Hard"]
    kinds: dict[Kind, NonNegativeInt]
    depth: int = Field(ge=1, le=5)  # of the main term
    terms: NonNegativeInt  # beside the main one, at most
    filters: PositiveInt  # at most
    outputs: PositiveInt  # beside the terms and what names a row, at most
    doubts: PositiveInt  # critical ones; more are added only while the task could be guessed
    knowledge: Chance  # that it has a term
    hidden: Chance  # that its main term, or one beneath it, is hidden
    chain: Chance  # that a hidden rule or class builds on a hidden formula
    finished: Chance  # that a hidden formula ends in a cap, a bonus or the like
    loose: Chance  # that a term is pointed at in other words
    vague: Chance  # that a threshold, a column, a figure or a limit is left open
    far: Chance  # that a column is taken from another table
    staged: Chance  # that terms are worked out in CTEs
    ordered: Chance
    rounded: Chance
    unstated: Chance  # that the order, the rounding, or what becomes of missing values and unmatched rows is left open
    idioms: Chance  # that a filter, a figure or an output is an idiom; at 0, definitions take the plainest forms too
    extras: Chance  # of each of: a window, HAVING, a column with missing values


class GlossaryPlace(_Data):
    type: Literal["number", "text", "truth"]
    builds_on: tuple[str, ...] = ()
    is_gap: bool = False


class Chances(_Data):
    gap: Chance
    own_term: Chance
    lookable: Chance
    high_rule: Chance
    second_test: Chance
    limit: Chance
    open_column: Chance
    either: Chance


class Difficulty(_Data):
    levels: tuple[Level, ...] = Field(min_length=HIGHEST, max_length=HIGHEST)
    follow_ups: dict[FollowUpKind, PositiveInt]
    glossary: dict[str, GlossaryPlace]
    chances: Chances


def packaged(name: str) -> Any:
    return yaml.safe_load(files(__package__).joinpath(name).read_text("utf-8"))


@cache
def difficulty() -> Difficulty:
    data = packaged("levels.yaml")
    settings, kinds = (_by_level(data.pop(name)) for name in ("levels", "kinds"))
    levels = [own | {"number": at, "kinds": kinds[at - 1]} for at, own in enumerate(settings, 1)]
    return Difficulty(levels=levels, **data)


def _by_level(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def chosen_levels(span: str | None, tiers: Sequence[str]) -> tuple[int, ...]:
    """Those of `--level` and `--tier`; all, with neither."""
    found = re.fullmatch(r"\s*(\d{1,2})\s*(?:(?:-|\.\.)\s*(\d{1,2})\s*)?", f"1-{HIGHEST}" if span is None else span)
    low, high = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= low <= high <= HIGHEST:
        raise InputError(f"--level takes a number from 1 to {HIGHEST}, or a range such as 3-6")
    levels = [level for level in difficulty().levels[low - 1 : high] if not tiers or level.tier.lower() in tiers]
    if not levels:
        raise InputError("no level is in both --level and --tier (easy is 1-3, medium 4-7, hard 8-10); drop one")
    return tuple(level.number for level in levels)
