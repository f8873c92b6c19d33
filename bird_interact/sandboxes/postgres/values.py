"""PostgreSQL's text output as Python values, typed as the benchmark's driver types them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

from psycopg import adapt, postgres, pq

from bird_interact.core.text import MAX_NESTING

Decoder = Callable[[bytes], Any]

_TYPES = postgres.types
PADDED_OIDS = (_TYPES["bpchar"].oid, _TYPES["bpchar"].array_oid)
# Every other type (uuid, inet, ranges, records, enums, hstore) stays text.
_CONVERTED = "bool int2 int4 int8 oid float4 float8 numeric date time timetz timestamp timestamptz interval json jsonb"
_CONVERTED_ARRAYS = _CONVERTED + " text varchar bpchar name inet cidr macaddr bytea"
_CONVERTED_OIDS = {_TYPES[name].oid for name in [*_CONVERTED.split(), "bytea"]} | {
    _TYPES[name].array_oid for name in _CONVERTED_ARRAYS.split()
}
_ENDS_OF_TIME: dict[int, Any] = {_TYPES["date"].oid: date, _TYPES["timestamp"].oid: datetime}


def text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def _decimal(raw: bytes) -> Decimal:
    return Decimal(raw.decode())


_QUICK: dict[int, Decoder] = {_TYPES[name].oid: int for name in ("int2", "int4", "int8")}
_QUICK |= {_TYPES["float4"].oid: float, _TYPES["float8"].oid: float, _TYPES["numeric"].oid: _decimal}


def _too_deep(value: Any) -> bool:
    """JSON nested past the limit stays text: comparing or pickling it would exhaust the stack."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


@cache
def decoder(oid: int) -> Decoder:
    if oid in _QUICK:
        return _QUICK[oid]
    if oid not in _CONVERTED_OIDS:
        return text
    load = adapt.Transformer().get_loader(oid, pq.Format.TEXT).load

    def decode(raw: bytes) -> Any:
        try:
            value = load(raw)
            return text(raw) if raw.count(b"[") + raw.count(b"{") > MAX_NESTING and _too_deep(value) else value
        except Exception:  # a value that Python cannot hold, such as a year BC, stays text
            if raw.endswith(b"infinity") and oid in _ENDS_OF_TIME:
                return _ENDS_OF_TIME[oid].min if raw.startswith(b"-") else _ENDS_OF_TIME[oid].max
            return text(raw)

    return decode


class Rows(Sequence[Any]):
    """Decoded on first use. Decoding is the larger part of a big result's cost, and is often not needed."""

    def __init__(self, types: list[int], raw: list[list[Any]]) -> None:
        self._types, self._raw = types, raw

    @cached_property
    def _decoded(self) -> list[tuple[Any, ...]]:
        columns = [
            [None if cell is None else decode(cell) for cell in cells]
            for decode, cells in zip(map(decoder, self._types), zip(*self._raw, strict=True), strict=False)
        ]
        return list(zip(*columns, strict=True)) if self._types else [()] * len(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __getitem__(self, index: Any) -> Any:
        return self._decoded[index]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self._decoded)
