"""What tokens cost, at the prices that the user sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from bird_interact.core.errors import InputError
from bird_interact.core.record import Usage
from bird_interact.core.settings import Section
from bird_interact.datasets.config import read_config
from bird_interact.datasets.files import validated


class Price(Section):
    """In dollars for a million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cached: float | None = Field(None, ge=0, le=1e6)

    @field_validator("*", mode="before")
    @classmethod
    def _without_its_sign(cls, amount: Any) -> Any:
        return amount.strip().removeprefix("$") if isinstance(amount, str) else amount

    def of(self, usage: Usage) -> float:
        cached = min(usage.cached_tokens, usage.input_tokens)  # they are counted among the input
        fresh = usage.input_tokens - cached
        cached_price = self.input if self.cached is None else self.cached
        return (fresh * self.input + cached * cached_price + usage.output_tokens * self.output) / 1e6


def read_prices(file: Path | None, flags: Sequence[str]) -> dict[str, Price]:
    """By the name of a model or a run. Flags win over the file."""
    prices = {}
    for name, fields in (read_config(file) if file else {}).items():
        if not isinstance(fields, dict) or not fields.keys() <= Price.model_fields.keys():
            raise InputError(
                f"{file}: give the price of {name} as {{input: 2.5, output: 10, cached: 1.25}}, "
                "with decimal points; in TOML, put a name that has a dot in quotes"
            )
        prices[str(name)] = validated(Price, fields, f"{file}, the price of {name}")
    if file and not prices:
        raise InputError(f"{file} holds no prices; write lines such as `my-model: {{input: 2.5, output: 10}}`")
    for flag in flags:
        name, _, amounts = flag.rpartition("=")
        numbers = amounts.split(",")
        if not name or len(numbers) not in (2, 3):
            raise InputError(f"--price {flag}: write MODEL=INPUT,OUTPUT[,CACHED], in dollars for a million tokens")
        prices[name.strip()] = validated(Price, dict(zip(Price.model_fields, numbers, strict=False)), f"--price {flag}")
    return prices
