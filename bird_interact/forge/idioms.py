"""Reading the forms of `idioms.yaml`, and drawing one with its slots filled."""

import ast
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, reduce
from random import Random
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from bird_interact.forge import expressions as e
from bird_interact.forge.levels import packaged
from bird_interact.forge.operands import Operand
from bird_interact.forge.phrases import HELD_OUT
from bird_interact.forge.plans import NoPlanError
from bird_interact.forge.stock import rounded

_SIGNS: dict[type, Any] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.And: "and", ast.Or: "or",
    ast.GtE: ">=", ast.Gt: ">", ast.LtE: "<=", ast.Lt: "<", ast.Eq: "=",
}  # fmt: skip
_NO_SLOTS = ("is", "those")  # the speaker fills them
_NUMBERS = {
    "factor": [e.number(factor) for factor in (1.1, 1.2, 1.25, 1.3, 1.4, 1.5, 1.75, 2, 2.5, 3)],
    "percent": [e.Constant(Decimal(percent) / 100, str(percent)) for percent in (10, 15, 20, 25, 30, 35, 40, 45, 60)],
    "points": [e.number(points) for points in range(2, 6)],
    "more_points": [e.number(points) for points in range(6, 13)],
}
_A_FEW_DOZEN = (8, 40)


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    body: str = Field(alias="is")
    needs: tuple[str, ...] = ()
    says: tuple[str, ...] = Field((), min_length=HELD_OUT)
    test_only: tuple[str, ...] = ()


def _expression(node: ast.expr) -> Any:
    match node:
        case ast.Name(name):
            return e.Slot(name)
        case ast.Constant(str(text)):
            return e.Constant(text)
        case ast.Constant(int(number)):
            return e.number(number)
        case ast.BinOp(left, sign, right):
            return e.Arithmetic(_expression(left), _SIGNS[type(sign)], _expression(right))
        case ast.Compare(left, [sign], [right]):
            return e.Comparison(_expression(left), _SIGNS[type(sign)], _expression(right))
        case ast.BoolOp(word, sides):
            return reduce(lambda left, right: e.Joined(left, _SIGNS[type(word)], right), map(_expression, sides))
        case ast.UnaryOp(ast.Not(), inner):
            return e.Function("not", _expression(inner))
        case ast.IfExp(test, then, otherwise):
            first, rest = (_expression(test), _expression(then)), _expression(otherwise)
            return (
                e.Cases((first, *rest.branches), rest.otherwise)
                if isinstance(rest, e.Cases)
                else e.Cases((first,), rest)
            )
        case ast.Call(ast.Name(name), arguments) if name in get_args(e.Aggregate) + get_args(e.FunctionName):
            kind: Any = e.Figure if name in get_args(e.Aggregate) else e.Function
            return kind(name, *map(_expression, arguments))
    raise ValueError(f"idioms.yaml cannot hold {ast.unparse(node)}")


def _form(name: str, entry: _Entry) -> e.Form:
    body = _expression(ast.parse(entry.body, mode="eval").body)
    if bool(entry.says) == bool(entry.test_only):
        raise ValueError(f"in idioms.yaml, {name} needs either `says` or `test_only`")
    says = entry.says or entry.test_only
    slots = [slot.name for slot in e.found_in(body, e.Slot)] + re.findall(r"\{(\w+)\}", " ".join(says))
    own = tuple(slot for slot in dict.fromkeys(slots) if slot not in _NO_SLOTS)
    return e.Form(name, body, own, entry.needs, says, is_held_out=not entry.says)


@cache
def forms() -> dict[str, list[e.Form]]:
    """By their use."""
    uses = TypeAdapter(dict[str, dict[str, _Entry]]).validate_python(packaged("idioms.yaml"))
    return {use: [_form(name, entry) for name, entry in entries.items()] for use, entries in uses.items()}


@cache
def _has_corners(form: e.Form) -> bool:
    calls = {call.name for call in e.found_in(form.body, e.Function)}
    return bool(e.found_in(form.body, e.Cases) or calls & {"least", "greatest", "floor", "ceil"})


def _of(use: str, **parts: e.Expression) -> e.Idiom:
    [form] = forms()[use]
    return e.Idiom(form, tuple(parts[slot] for slot in form.slots))


def times(value: e.Expression, factor: float) -> e.Expression:
    """As a part of a formula."""
    if rounded(factor) == 1:
        return value
    use, number = ("over", 1 / factor) if factor < 0.3 else ("times", factor)
    return _of(use, x=value, number=e.Constant(rounded(number)))


def scaled(formula: e.Expression, factor: float) -> e.Expression:
    """As a last step of it."""
    use, number = ("scale_down", rounded(1 / factor, 2)) if factor < 1 else ("scale_up", rounded(factor, 2))
    return formula if number == 1 else _of(use, it=formula, number=e.Constant(number))


@dataclass
class Material:
    """What there is for the slots."""

    operands: Mapping[str, Operand] = field(default_factory=dict)
    given: Mapping[str, e.Expression] = field(default_factory=dict)
    tests: Sequence[e.Expression] = ()
    required: Sequence[str] = ()  # those of the operands and the given that must be used
    is_local: bool = False  # only what the row itself holds may be read
    is_smooth: bool = False  # no cases, caps or steps: others on top of those could never matter
    is_test: bool = False

    def draw(self, use: str, chance: Random, is_plain: bool = False) -> e.Idiom:
        options = [form for form in forms()[use] if not (self.is_smooth and _has_corners(form))]
        options = [form for form in options if self.is_test or not form.is_held_out]
        if not is_plain:
            options = sorted(chance.sample(options, len(options)), key=lambda form: not form.is_held_out)
        for form in options:
            with contextlib.suppress(NoPlanError):
                return self.filled(form, chance)
        raise NoPlanError

    def filled(self, form: e.Form, chance: Random) -> e.Idiom:
        used = {slot.partition("_")[0] for slot in form.slots if not slot.endswith(("_low", "_mid", "_high"))}
        needs = (need.split() for need in form.needs)
        if not (used >= set(self.required) and all(trait in self._operand(name).traits for name, trait in needs)):
            raise NoPlanError
        tests = dict(zip(("test", "other_test"), chance.sample(self.tests, min(2, len(self.tests))), strict=False))
        parts = {slot: self.given.get(slot) or tests.get(slot) or self._part(slot, chance) for slot in form.slots}
        bounds = [part for slot, part in parts.items() if slot in ("x_low", "x_mid", "x_high")]
        if len(set(bounds)) < len(bounds):
            raise NoPlanError
        return e.Idiom(form, tuple(parts.values()))

    def _operand(self, name: str) -> Operand:
        if name not in self.operands:
            raise NoPlanError
        return self.operands[name]

    def _part(self, slot: str, chance: Random) -> e.Expression:
        if slot in _NUMBERS:
            return chance.choice(_NUMBERS[slot])
        name, _, what = slot.partition("_")
        operand = self._operand(name)
        match what:
            case "":
                return operand.value
            case "mean" if isinstance(operand.value, e.Column) and not self.is_local:
                return e.Average(operand.value)
            case "mean":
                raise NoPlanError
            case "scaled":
                return times(operand.value, chance.uniform(*_A_FEW_DOZEN) / operand.typical)
            case "matched":
                return times(operand.value, chance.uniform(0.2, 1) * self._operand("x").typical / operand.typical)
        return operand.number(what, chance)
