"""The bounds that lie in a formula which goes up in steps or turns round, though it compares nothing.

ceil(stock / 50.0)      steps at   stock >= 50,  stock > 50,  stock >= 100
abs(stock - 150)        turns at   stock > 150
"""

from sqlglot import exp

from bird_interact.sql.constants import as_number
from bird_interact.sql.group_tests import is_a_count
from bird_interact.sql.lineage import Lineage
from bird_interact.sql.rewriting import Node

_CUTTING = (exp.Floor, exp.Ceil, exp.Trunc)


def _is_cut(quotient: Node) -> bool:
    outer = quotient.parent
    while isinstance(outer, exp.Paren):
        outer = outer.parent
    is_made_whole = isinstance(outer, exp.Cast) and outer.to.is_type(*exp.DataType.INTEGER_TYPES)
    return is_made_whole or isinstance(outer, _CUTTING)


def _is_whole(value: Node, lineage: Lineage) -> bool:
    value = value.transform(lambda part: exp.Literal.number(1) if is_a_count(part) else part)
    has_fractions = value.find(exp.Cast) or any(not each.is_int for each in value.find_all(exp.Literal))
    return not has_fractions and all(lineage.kind_of(place) == "integer" for place in lineage.places_in(value))


def step_tests(node: Node, lineage: Lineage) -> list[Node]:
    if isinstance(node, exp.Abs) and isinstance(gap := lineage.traced(node.this).unnest(), exp.Sub):
        return [exp.GT(this=gap.this, expression=gap.expression)]
    if not (isinstance(node, exp.Div | exp.IntDiv | exp.Mod) and node.expression.is_number):
        return []
    step = as_number(node.expression.name)
    if not step or step <= 1:
        return []
    value = lineage.traced(node.this)
    if not (_is_cut(node) or (node.expression.is_int and _is_whole(value, lineage))):
        return []
    bounds = (exp.GTE, step), (exp.GT, step), (exp.GTE, 2 * step)
    return [kind(this=value.copy(), expression=exp.Literal.number(bound)) for kind, bound in bounds]
