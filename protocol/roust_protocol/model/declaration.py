"""How a job field is declared. Reading, checking and comparing jobs all derive from this."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Struct, structs


class Block(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A block of a job file. A stored job omits its defaults, so a released default never changes."""


@dataclass(frozen=True)
class Field:
    """What a field's type leaves unsaid. It goes in `Annotated`, and every part is optional."""

    hcl: str = ""  # its name in a job file, where that differs
    label: bool = False  # written as the block's label
    duration: bool = False  # seconds here, "1m30s" in a file
    days: bool = False  # or "90d"
    minimum: float = 0
    maximum: float = 2**31 - 1
    in_place: bool = False  # running allocs take a change to it without being replaced
    help: str = ""  # of a daemon's setting, which is then also a flag and an environment variable
    deprecated: str = ""  # accepted with this warning


@dataclass(frozen=True)
class Declared:
    name: str
    type: Any
    default: Any  # msgspec.NODEFAULT if the field is required
    field: Field

    @property
    def hcl(self) -> str:
        return self.field.hcl or self.name


@cache
def declared_fields(block: type[Block]) -> tuple[Declared, ...]:
    hints = get_type_hints(block, include_extras=True)
    found = []
    for info in structs.fields(block):
        hint = hints[info.name]
        kind, field = get_args(hint) if get_origin(hint) is Annotated else (hint, Field())
        default = info.default if info.default_factory is NODEFAULT else info.default_factory()
        found.append(Declared(info.name, kind, default, field))
    return tuple(found)
