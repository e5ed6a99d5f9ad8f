"""How a job field is declared. Reading, writing, checking and comparing jobs all derive from this."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from msgspec import NODEFAULT, Struct, structs

# What Nomad's JSON holds for a field that a job file leaves out. A "zero" is "", 0 or false, and is read
# as the default. Roust's own fields are "absent".
Unset = Literal["null", "zero", "default", "absent"]


class Block(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A block of a job file. A stored job omits its defaults, so a released default never changes."""

    unset: ClassVar[Unset] = "null"  # for its strings, numbers and booleans that do not say


class Field(Struct, frozen=True, kw_only=True):
    """What a field's type leaves unsaid. It goes in `Annotated`, and every part is optional."""

    hcl: str = ""  # its name in a job file, where that differs; one with a space is made by a shorthand
    label: bool = False  # written as the block's label
    duration: bool = False  # seconds here, "1m30s" in a file, nanoseconds in JSON
    days: bool = False  # or "90d"
    minimum: float = 0
    maximum: float = 2**31 - 1
    inherited: bool = False  # a block that changes only the fields that it names, of the one around it
    in_place: bool = False  # running allocs take a change to it without being replaced
    given: bool = False  # by the servers: no file sets it. Such fields come last, and are not `Declared`
    help: str = ""  # of a daemon's setting, which is then also a flag and an environment variable

    json: str = ""  # its key in Nomad's JSON, where that is not its name in CamelCase
    keyed: bool = False  # blocks that JSON holds in an object, by their labels
    unset: Unset | None = None
    served: object = ...  # what Nomad's server shows in place of the default

    # Each holds the nearest alternative. A field that is left at its default is never refused.
    later: str = ""  # not supported yet, nor is anything within it
    never: str = ""  # not supported, and not planned
    only: tuple[object, ...] = ()  # the values that are refused, if not all are
    deprecated: str = ""  # accepted with this warning


Duration = Annotated[float, Field(duration=True)]


class Declared(Struct, frozen=True):
    name: str
    type: Any
    default: Any  # msgspec.NODEFAULT if the field is required
    field: Field
    hcl: str
    json: str
    unset: Unset
    origin: Any  # `tuple` for `tuple[str, ...]`, and `int` for `int | None`
    block: "type[Block] | None"  # of a field that holds one, or a tuple of them

    @property
    def is_supported(self) -> bool:
        """With some value other than its default."""
        return bool(self.field.only and self.origin is Literal) or not (self.field.later or self.field.never)


@cache
def declared_fields(block: type[Block]) -> tuple[Declared, ...]:
    found = []
    for info in structs.fields(block):
        kind, field = get_args(info.type) if get_origin(info.type) is Annotated else (info.type, Field())
        if field.given:
            break
        default = info.default if info.default_factory is NODEFAULT else info.default_factory()
        origin, args = shape_of(kind)
        member = args[0] if origin is tuple else origin
        inner = member if isinstance(member, type) and issubclass(member, Block) else None
        is_scalar = origin in (str, Literal, int, float, bool) and default is not None
        unset = field.unset or (block.unset if is_scalar else "null")
        hcl, json = field.hcl or info.name, field.json or info.name.title().replace("_", "")
        found.append(Declared(info.name, kind, default, field, hcl, json, unset, origin, inner))
    return tuple(found)


@cache
def shape_of(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """A type's origin and arguments, leaving `| None` aside."""
    if get_origin(kind) is UnionType:
        return shape_of(get_args(kind)[0])
    return get_origin(kind) or kind, get_args(kind)


def noun_of(block: type[Block]) -> str:
    """What messages call it: ephemeral_disk for EphemeralDisk."""
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in block.__name__)[1:]
