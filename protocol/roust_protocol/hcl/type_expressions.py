"""Types as a file writes them, such as `list(object({ name = string }))`."""

from roust_protocol.hcl.conversion import object_type
from roust_protocol.hcl.syntax import Call, Constant, Expression, ListOf, MapOf, Reference
from roust_protocol.hcl.values import ANY, Type


def read_type(expression: Expression, *, exact: bool) -> Type:
    """An exact type has no `any` in it."""
    match expression:
        case Reference(_, "string" | "number" | "bool" as kind, ()):
            return Type(kind)
        case Reference(place, "any", ()):
            if exact:
                raise place.error('a variable\'s type cannot hold "any"', "name a type, or leave type out")
            return ANY
        case Call(_, "list" | "set" | "map" as kind, [item]):
            return Type(kind, (read_type(item, exact=exact),))
        case Call(_, "tuple", [ListOf(_, items)]):
            return Type("tuple", tuple(read_type(item, exact=exact) for item in items))
        case Call(_, "object", [MapOf(_, entries)]):
            return object_type({_field_name(key): read_type(item, exact=exact) for key, item in entries})
        case Call(place, "optional"):
            raise place.error("optional() is not supported", "give every field a value, which may be null")
    cure = "write string, number, bool, list(T), set(T), map(T), tuple([T]) or object({name = T}), unquoted"
    raise expression.place.error("this is not a type", cure)


def _field_name(key: Expression) -> str:
    match key:
        case Constant(_, str(name)):
            return name
    raise key.place.error("an object's field needs a plain name", "write object({name = T})")
