"""Expressions to values."""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

from roust_protocol.errors import SpecError, did_you_mean, quoted
from roust_protocol.hcl import functions, operators
from roust_protocol.hcl.budget import MAX_STEPS, Budget
from roust_protocol.hcl.conversion import convert, type_of, unify
from roust_protocol.hcl.source import Place, blaming
from roust_protocol.hcl.syntax import (
    MAX_DEPTH,
    SPLAT_ITEM,
    Call,
    Conditional,
    Constant,
    Expression,
    For,
    Index,
    ListOf,
    MapOf,
    Operation,
    Reference,
    Refusal,
    Repetition,
    Splat,
    Template,
    too_deep,
)
from roust_protocol.hcl.type_expressions import read_type
from roust_protocol.hcl.values import (
    List,
    Set,
    Uniform,
    Value,
    as_bool,
    as_integer,
    as_list,
    as_ordered,
    as_string,
    composed,
    mismatch,
)

# An error is kept in place of the value and raised on use, so that it causes no others.
Outcome: TypeAlias = Value | SpecError

_ERROR_STEPS = 10
_MAX_COMPARISONS = 2_000_000  # of letters, in search of the names that misspelt ones were meant to be


class Declared(dict[str, Outcome]):
    """All the variables, or all the locals."""


# The names that an expression may use. An empty scope takes constants only, as a variable's value does.
Scope: TypeAlias = Mapping[str, Value | Declared]


def unwrap(outcome: Outcome) -> Value:
    if isinstance(outcome, SpecError):
        raise outcome.with_traceback(None)
    return outcome


class Evaluator:
    """Serves one file, within one budget. Without a `folder`, functions may not look at this machine."""

    def __init__(self, folder: Path | None = None) -> None:
        self.budget = Budget()
        self.place = Place("")  # of the latest expression
        self._folder = folder
        self._depth = 0
        self._attempts = 0  # how many enclosing expressions will ignore an error
        self._comparisons_left = _MAX_COMPARISONS

    def out_of_budget(self) -> SpecError:
        cause = f"working out this file's values takes more than {MAX_STEPS} steps"
        return self.place.error(cause, "look here for a loop or a value that has grown too large")

    def outcome(self, expression: Expression, scope: Scope) -> Outcome:
        try:
            return self.value(expression, scope)
        except SpecError as error:
            self.budget.spend(_ERROR_STEPS)
            return error

    def value(self, expression: Expression, scope: Scope) -> Value:
        self.place = expression.place
        self.budget.spend(1)
        if isinstance(expression, Constant):
            return expression.value
        if self._depth > 2 * MAX_DEPTH:  # only directives and expressions, nested in turn, get here
            raise too_deep(expression.place)
        self._depth += 1
        try:
            return self._evaluate(expression, scope)
        finally:
            self._depth -= 1

    def string(self, expression: Expression, scope: Scope, subject: str) -> str:
        value = self.value(expression, scope)
        if not isinstance(value, str):
            with blaming(expression.place, subject):
                value = as_string(value)
        self.budget.spend_on_text(len(value))
        return value

    def holds(self, condition: Expression, scope: Scope) -> bool:
        value = self.value(condition, scope)
        with blaming(condition.place, "condition"):
            return as_bool(value)

    def entries(self, expression: Expression, scope: Scope, subject: str) -> Iterable[tuple[Value, Value]]:
        """The keys and values that a loop goes through."""
        match collection := self.value(expression, scope):
            case Set():
                return zip(collection, collection, strict=True)
            case list():
                return ((Decimal(index), item) for index, item in enumerate(collection))
            case dict():
                self.budget.weigh([*collection])
                return sorted(collection.items())
        raise expression.place.error(f"{subject}: {mismatch('a list or a map', collection)}")

    def closest(self, name: str, known: Collection[str]) -> str:
        """A cure for a misspelt name. It is slow to find, so a file with very many goes without."""
        if self._attempts or self._comparisons_left < 0:
            return ""
        self._comparisons_left -= sum(100 + len(name) * len(each) for each in known)
        return did_you_mean(name, known) if self._comparisons_left >= 0 else ""

    def _evaluate(self, expression: Expression, scope: Scope) -> Value:
        match expression:
            case Reference():
                return self._reference(expression, scope)
            case Template(_, parts):
                return composed("".join([self.string(part, scope, "${ }") for part in parts]))
            case ListOf(_, items):
                return [self.value(item, scope) for item in items]
            case MapOf(_, entries):
                return {self.string(key, scope, "key"): self.value(item, scope) for key, item in entries}
            case Index(place, collection, key):
                return self._item(self.value(collection, scope), self.value(key, scope), place)
            case Operation():
                return self._operation(expression, scope)
            case Conditional():
                return self._conditional(expression, scope)
            case Call():
                return self._call(expression, scope)
            case For():
                return self._for(expression, scope)
            case Repetition(_, loop):
                texts = [as_string(text) for text in as_list(self._for(loop, scope))]
                self.budget.spend_on_text(sum(map(len, texts)))
                return "".join(texts)
            case Splat():
                return self._splat(expression, scope)
        assert isinstance(expression, Refusal)
        raise expression.error.with_traceback(None)

    def _attempt(self, expression: Expression, scope: Scope) -> Outcome:
        self._attempts += 1
        try:
            return self.outcome(expression, scope)
        finally:
            self._attempts -= 1

    def _reference(self, reference: Reference, scope: Scope) -> Value:
        place, root, keys = reference.place, reference.root, reference.keys
        self.budget.spend(len(reference.text) // 64)
        if root not in scope:
            if "var" in scope:
                return reference.text
            cure = "write a constant: text goes in quotes, and ${ in it as $${"
            raise place.error(f"this value cannot refer to {quoted(reference.text)}", cure)
        value = scope[root]
        if isinstance(value, Declared):
            if not keys:
                self.budget.spend(len(value))
                return {name: unwrap(outcome) for name, outcome in value.items()}
            if (name := str(keys[0])) not in value:
                cure = self.closest(name, value) or "declare it"
                raise place.error(f"{quoted(f'{root}.{name}')} is not declared", cure)
            value, keys = unwrap(value[name]), keys[1:]
        for key in keys:
            value = self._item(value, key, place)
        return value

    def _item(self, collection: Value, key: Value, place: Place) -> Value:
        self.budget.spend(1 + len(key) // 64 if isinstance(key, str) else 1)
        with blaming(place, "index"):
            if isinstance(collection, list):
                if 0 <= (index := as_integer(key)) < len(as_ordered(collection)):
                    return collection[index]
                raise place.error(f"a list of {len(collection)} has no item {index}", "count from 0")
            if isinstance(collection, dict):
                if (name := as_string(key)) in collection:
                    return collection[name]
                raise place.error(f"the map has no key {quoted(name)}", self.closest(name, collection))
            raise mismatch("a list or a map", collection)

    def _operation(self, operation: Operation, scope: Scope) -> Value:
        sign = operation.operator
        operands = [self.value(operand, scope) for operand in operation.operands]
        with blaming(operation.place, f'"{sign}"'):
            if len(operands) == 1:
                return operators.unary(sign, operands[0], self.budget)
            return operators.binary(sign, operands[0], operands[1], self.budget)

    def _conditional(self, conditional: Conditional, scope: Scope) -> Value:
        branches = conditional.if_true, conditional.if_false
        taken, left = branches if self.holds(conditional.condition, scope) else branches[::-1]
        # The other branch may fail, but if it has a value then that has a say in the result's type.
        chosen, other = self.value(taken, scope), self._attempt(left, scope)
        if other is None or isinstance(other, SpecError) or type(chosen) is type(other) is str:
            return chosen
        with blaming(conditional.place, "the two results of ? :"):
            self.budget.weigh(chosen, other)
            return convert(chosen, unify([type_of(chosen), type_of(other)]))

    def _call(self, call: Call, scope: Scope) -> Value:
        place, name = call.place, call.function
        if "var" not in scope:
            raise place.error(f"this value cannot call {quoted(name)}", "write a constant, or use a local")
        if name not in functions.NAMES:
            cure = self.closest(name, functions.NAMES) or "docs/hcl.md lists the functions"
            raise place.error(f"there is no function named {quoted(name)}", functions.INSTEAD.get(name, cure))
        with blaming(place, f"{name}()"):
            arguments = call.arguments
            if call.expands:
                self.budget.spend(len(items := as_list(self.value(arguments[-1], scope))))
                arguments = [*arguments[:-1], *(Constant(place, item) for item in items)]
            if name in functions.ON_EXPRESSIONS:
                return self._call_on_expressions(name, arguments, scope)
            values = [self.value(argument, scope) for argument in arguments]
            return functions.call(name, values, self.budget, self._folder)

    def _call_on_expressions(self, name: str, arguments: list[Expression], scope: Scope) -> Value:
        match name, arguments:
            case "can", [expression]:
                return not isinstance(self._attempt(expression, scope), SpecError)
            case "try", [*expressions, last]:
                for expression in expressions:
                    if not isinstance(outcome := self._attempt(expression, scope), SpecError):
                        return outcome
                return self.value(last, scope)
            case "convert", [expression, wanted]:
                self.budget.weigh(value := self.value(expression, scope))
                return convert(value, read_type(wanted, self.budget, exact=False))
        raise ValueError("write " + functions.ON_EXPRESSIONS[name])

    def _for(self, loop: For, scope: Scope) -> Value:
        items: list[Value] = []
        keyed: dict[str, Value] = {}
        inner = dict(scope)
        for entry in self.entries(loop.collection, scope, "for"):
            inner.update(zip(loop.names, entry[-len(loop.names) :], strict=True))
            if loop.condition and not self.holds(loop.condition, inner):
                continue
            item = self.value(loop.item, inner)
            if not loop.key:
                items.append(item)
                continue
            key = self.string(loop.key, inner, "key")
            if loop.groups:
                as_list(keyed.setdefault(key, [])).append(item)
            elif key in keyed:
                cure = "make the keys differ, or put ... after the value to gather each key's in a list"
                raise loop.key.place.error(f"two items have the key {quoted(key)}", cure)
            else:
                keyed[key] = item
        return keyed if loop.key else items

    def _splat(self, splat: Splat, scope: Scope) -> Value:
        collection = self.value(splat.collection, scope)
        if not isinstance(collection, list):
            collection = [] if collection is None else [collection]
        items = [self.value(splat.item, {**scope, SPLAT_ITEM: item}) for item in collection]
        if not isinstance(collection, Uniform):
            return items
        with blaming(splat.place, "splat"):
            self.budget.weigh(items)
            return List(unify(map(type_of, items)) if items else collection.item, items)
