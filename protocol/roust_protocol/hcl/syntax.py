"""What a file is made of. Parsing gives a body of expressions, and evaluating it gives a body of values."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from msgspec import Struct, structs

from roust_protocol.errors import SpecError
from roust_protocol.hcl.source import Place
from roust_protocol.hcl.values import Value

MAX_DEPTH = 50  # of blocks, expressions and values; it keeps every walk within Python's recursion limit

SPLAT_ITEM = "*"

T = TypeVar("T")


class Attribute(Struct, Generic[T], frozen=True):
    place: Place
    value: T
    in_braces: bool = False  # written as name = { ... }, which a driver's config takes for a block


class Body(Struct, Generic[T], frozen=True):
    """A block, or a whole file."""

    place: Place
    type: str
    labels: tuple[str, ...]
    attributes: dict[str, Attribute[T]]
    blocks: "list[Body[T]]"


class Expression(Struct, frozen=True):
    place: Place


class Constant(Expression, frozen=True):
    value: Value


class Template(Expression, frozen=True):
    parts: list[Expression]


class Reference(Expression, frozen=True):
    """`var.size`, `local.ports[0]` or `attr.kernel.name`."""

    root: str
    keys: tuple[Value, ...]
    text: str  # with its ${ }, which is the value of a name that only a node knows


class Index(Expression, frozen=True):
    collection: Expression
    key: Expression


class Operation(Expression, frozen=True):
    operator: str
    operands: list[Expression]


class Conditional(Expression, frozen=True):
    condition: Expression
    if_true: Expression
    if_false: Expression


class ListOf(Expression, frozen=True):
    items: list[Expression]


class MapOf(Expression, frozen=True):
    items: list[tuple[Expression, Expression]]


class Call(Expression, frozen=True):
    function: str
    arguments: list[Expression]
    expands: bool = False  # the last argument is followed by ...


class For(Expression, frozen=True):
    """Makes a list, or with a `key` a map."""

    names: tuple[str, ...]  # of each entry's value, or of its key and value
    collection: Expression
    item: Expression
    key: Expression | None = None
    condition: Expression | None = None
    groups: bool = False  # the item is followed by ...


class Repetition(Expression, frozen=True):
    """A template's %{ for }."""

    loop: For


class Splat(Expression, frozen=True):
    collection: Expression
    item: Expression  # refers to each of the collection's items as SPLAT_ITEM


class Refusal(Expression, frozen=True):
    """Stands where an expression is wrong, so that the rest can still be checked."""

    error: SpecError


def references(expression: Expression) -> Iterator[Reference]:
    pending: list[object] = [expression]
    while pending:
        match pending.pop():
            case Reference() as reference:
                yield reference
            case Constant():
                pass
            case Expression() as inner:
                pending += structs.astuple(inner)
            case [*members]:
                pending += members


def too_deep(place: Place) -> SpecError:
    return place.error(f"this is nested more than {MAX_DEPTH} deep", "flatten it")
