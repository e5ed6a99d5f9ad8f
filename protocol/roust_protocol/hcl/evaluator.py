"""Expressions to values, within limits on the work that a file can ask for."""

import operator
from collections.abc import Callable, Mapping
from decimal import Decimal, DecimalException
from typing import Any, TypeAlias

from roust_protocol.errors import SpecError, did_you_mean, quoted
from roust_protocol.hcl.source import Place, blaming
from roust_protocol.hcl.syntax import (
    MAX_DEPTH,
    Attribute,
    Body,
    Call,
    Conditional,
    Constant,
    Expression,
    Index,
    ListOf,
    MapOf,
    Operation,
    Reference,
    Refusal,
    Template,
    too_deep,
)
from roust_protocol.hcl.values import (
    NUMBERS,
    Value,
    as_bool,
    as_integer,
    as_number,
    as_string,
    equal,
    mismatch,
)

# An error is kept in place of the value and raised on use, so that it causes no others.
Outcome: TypeAlias = Value | SpecError

MAX_EXPANSION = 8_000_000  # characters that the uses of variables and locals may add up to
_ITEM_WEIGHT = 32  # what a value counts for, beside its text

# By sign and number of operands: what the operands are converted to, and what is done with them.
_OPERATORS: dict[tuple[str, int], tuple[Callable[[Value], Any], Callable[..., Value]]] = {
    ("-", 1): (as_number, NUMBERS.minus),
    ("+", 2): (as_number, NUMBERS.add),
    ("-", 2): (as_number, NUMBERS.subtract),
    ("*", 2): (as_number, NUMBERS.multiply),
    ("/", 2): (as_number, NUMBERS.divide),
    ("%", 2): (as_number, NUMBERS.remainder),
    ("<", 2): (as_number, operator.lt),
    ("<=", 2): (as_number, operator.le),
    (">", 2): (as_number, operator.gt),
    (">=", 2): (as_number, operator.ge),
    ("!", 1): (as_bool, operator.not_),
    ("&&", 2): (as_bool, operator.and_),
    ("||", 2): (as_bool, operator.or_),
    ("==", 2): (lambda value: value, equal),
    ("!=", 2): (lambda value: value, lambda left, right: not equal(left, right)),
}


def unwrap(outcome: Outcome) -> Value:
    if isinstance(outcome, SpecError):
        raise outcome.with_traceback(None)
    return outcome


class Evaluator:
    """With no scopes it takes constants only, as in a variable's value or a config file."""

    def __init__(self, scopes: Mapping[str, Mapping[str, Outcome | Expression]] = {}) -> None:
        self._scopes = {root: dict(names) for root, names in scopes.items()}
        self._depth = 0
        self._expansion = 0
        self._overgrown: SpecError | None = None

    def body(self, body: Body[Expression]) -> Body[Outcome]:
        attributes = {name: Attribute(a.place, self.outcome(a.value)) for name, a in body.attributes.items()}
        return Body(body.place, body.type, body.labels, attributes, [self.body(b) for b in body.blocks])

    def named(self, root: str, name: str) -> Outcome:
        """Evaluates a local on its first use, so that locals may come in any order."""
        scope = self._scopes[root]
        found = scope[name]
        if isinstance(found, Expression):
            scope[name] = found.place.error(f"{root}.{name} depends on itself", "break the cycle")
            scope[name] = found = self.outcome(found)
        return found

    def outcome(self, expression: Expression) -> Outcome:
        try:
            return self.value(expression)
        except SpecError as error:
            return error

    def value(self, expression: Expression) -> Value:
        if self._depth > 2 * MAX_DEPTH:  # only a long chain of locals gets here
            raise too_deep(expression.place)
        self._depth += 1
        try:
            return self._evaluate(expression)
        finally:
            self._depth -= 1

    def _evaluate(self, expression: Expression) -> Value:
        match expression:
            case Constant(_, value):
                return value
            case Template(_, parts):
                return "".join([self._string(part, "${ }") for part in parts])
            case ListOf(_, items):
                return [self.value(item) for item in items]
            case MapOf(_, entries):
                return {self._string(key, "key"): self.value(item) for key, item in entries}
            case Reference():
                return self._reference(expression)
            case Index(place, collection, key):
                return self._item(self.value(collection), self.value(key), place)
            case Operation():
                return self._operation(expression)
            case Conditional():
                return self._conditional(expression)
            case Call(place, function):
                raise place.error(f"the function call {function}() is not supported", "write its result out")
        assert isinstance(expression, Refusal)
        raise expression.error

    def _string(self, expression: Expression, subject: str) -> str:
        value = self.value(expression)
        with blaming(expression.place, subject):
            return as_string(value)

    def _reference(self, reference: Reference) -> Value:
        place, root = reference.place, reference.root
        if not self._scopes:
            cure = "write a constant: text goes in quotes, and ${ in it as $${"
            raise place.error(f"this value cannot refer to {quoted(reference.text)}", cure)
        if root not in self._scopes:
            return reference.text
        if not reference.keys or not isinstance(reference.keys[0], str):
            raise place.error(f"{quoted(root)} needs a name after it", f"write {root}.NAME")
        name, *keys = reference.keys
        assert isinstance(name, str)
        if name not in self._scopes[root]:
            cure = self._closest(name, self._scopes[root], place) or "declare it"
            raise place.error(f"{quoted(f'{root}.{name}')} is not declared", cure)
        value = unwrap(self.named(root, name))
        for key in keys:
            value = self._item(value, key, place)
        self._weigh(value, place)
        return value

    def _item(self, collection: Value, key: Value, place: Place) -> Value:
        with blaming(place, "index"):
            if isinstance(collection, list):
                if 0 <= (index := as_integer(key)) < len(collection):
                    return collection[index]
                raise place.error(f"a list of {len(collection)} has no item {index}", "count from 0")
            if isinstance(collection, dict):
                if (name := as_string(key)) in collection:
                    return collection[name]
                raise place.error(
                    f"the map has no key {quoted(name)}", self._closest(name, collection, place)
                )
            raise mismatch("a list or a map", collection)

    def _operation(self, operation: Operation) -> Value:
        convert, apply = _OPERATORS[operation.operator, len(operation.operands)]
        operands = [self.value(operand) for operand in operation.operands]
        with blaming(operation.place, quoted(operation.operator)):
            try:
                return apply(*map(convert, operands))
            except DecimalException:
                raise ValueError("it divides by zero, or its result is too large") from None

    def _conditional(self, conditional: Conditional) -> Value:
        condition = self.value(conditional.condition)
        with blaming(conditional.place, "condition"):
            holds = as_bool(condition)
        chosen = self.value(conditional.if_true if holds else conditional.if_false)
        # The other branch may fail, but if it is a string then so is the result.
        other = self.outcome(conditional.if_false if holds else conditional.if_true)
        return as_string(chosen) if isinstance(other, str) and isinstance(chosen, bool | Decimal) else chosen

    def _closest(self, name: str, known: Mapping[str, object], place: Place) -> str:
        self._weigh(list(known), place)  # the search is work too
        return did_you_mean(name, known)

    def _weigh(self, value: Value, place: Place, depth: int = 0) -> None:
        """Values outgrow the file only by being used again, so each use is counted."""
        self._expansion += _ITEM_WEIGHT + (len(value) if isinstance(value, str) else 0)
        if self._expansion > MAX_EXPANSION:
            cause = f"variables and locals expand to more than {MAX_EXPANSION} characters"
            self._overgrown = self._overgrown or place.error(cause, "use smaller values, or fewer copies")
            raise self._overgrown.with_traceback(None)
        if depth > MAX_DEPTH:
            raise too_deep(place)
        if isinstance(value, list | dict):
            for item in value if isinstance(value, list) else (*value, *value.values()):
                self._weigh(item, place, depth + 1)
