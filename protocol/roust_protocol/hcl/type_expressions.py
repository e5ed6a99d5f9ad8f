"""Types as a file writes them, such as `list(object({ name = string }))`."""

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import object_type
from roust_protocol.hcl.syntax import Call, Constant, Expression, ListOf, MapOf, Reference
from roust_protocol.hcl.values import ANY, Type


def read_type(expression: Expression, budget: Budget, *, exact: bool) -> Type:
    """An exact type has no `any` in it."""

    def inner(item: Expression) -> Type:
        return read_type(item, budget, exact=exact)

    budget.spend(2)
    match expression:
        case Reference(_, "string" | "number" | "bool" as kind, ()):
            return Type(kind)
        case Reference(place, "any", ()):
            if exact:
                raise place.error('a variable\'s type cannot hold "any"', "name a type, or leave type out")
            return ANY
        case Call(_, "list" | "set" | "map" as kind, [item]):
            return Type(kind, (inner(item),))
        case Call(_, "tuple", [ListOf(_, items)]):
            return Type("tuple", tuple(inner(item) for item in items))
        case Call(_, "object", [MapOf(_, entries)]):
            fields = {_field_name(key): inner(item) for key, item in entries}
            budget.weigh(*fields)
            return object_type(fields)
        case Call(place, "optional"):
            raise place.error("optional() is not supported", "give every field a value, which may be null")
    cure = "write string, number, bool, list(T), set(T), map(T), tuple([T]) or object({name = T}), unquoted"
    raise expression.place.error("this is not a type", cure)


def _field_name(key: Expression) -> str:
    match key:
        case Constant(_, str(name)):
            return name
    raise key.place.error("an object's field needs a plain name", "write object({name = T})")
