"""Values made up from the declarations, so that every kind of struct and every field is among them."""

from functools import cache
from itertools import chain

import msgspec
from msgspec import inspect

_SCALARS = {
    inspect.IntType: 7,
    inspect.FloatType: 1.5,
    inspect.BytesType: b"\x00\xff",
    inspect.AnyType: [1, "x"],
}
_PUBLIC_KEY = "U" + "A" * 55
_ALLOC_ID = "a" * 36


@cache
def structs_within(kind):
    """By name."""
    found, waiting = {}, [inspect.type_info(kind)]
    while waiting:
        info = waiting.pop()
        if isinstance(info, inspect.StructType) and info.cls.__name__ not in found:
            found[info.cls.__name__] = info
            waiting += (field.type for field in info.fields)
        waiting += _parts_of(info)
    return dict(sorted(found.items()))


def defaults_within(kind):
    """They are not stored, so to change one would change what old data means."""
    return {
        name: {
            f.name: msgspec.to_builtins(f.default) for f in info.fields if f.default is not msgspec.NODEFAULT
        }
        for name, info in structs_within(kind).items()
    }


def samples_of(kind):
    """Enough of them to hold each struct within the kind at least once."""
    sampler, samples = _Sampler(), []
    while not samples or structs_within(kind).keys() - sampler.made:
        samples.append(sampler.make(inspect.type_info(kind)))
    return samples


class _Sampler:
    def __init__(self):
        self.made = set()

    def make(self, info, default=None):
        match info:
            case inspect.StructType():
                self.made.add(info.cls.__name__)
                return info.cls(**{field.name: self.make(field.type, field.default) for field in info.fields})
            case inspect.UnionType():
                return self.make(self._next_choice(info), default)
            case inspect.ListType():
                return [self.make(info.item_type)]
            case inspect.VarTupleType():
                return (self.make(info.item_type),)
            case inspect.TupleType():
                return tuple(map(self.make, info.item_types))
            case inspect.DictType():
                return {self.make(info.key_type): self.make(info.value_type)}
            case inspect.LiteralType():
                return next((value for value in info.values if value != default), default)
            case inspect.BoolType():
                return default is not True
            case inspect.StrType():
                return _PUBLIC_KEY if "^U" in (info.pattern or "") else _ALLOC_ID if info.pattern else "x"
        return _SCALARS[type(info)]

    def _next_choice(self, union):
        """A struct that is still missing, else one with a missing struct within it, else the first."""
        choices = [info for info in union.types if not isinstance(info, inspect.NoneType)]
        structs = [info for info in choices if isinstance(info, inspect.StructType)]
        missing = (info for info in structs if info.cls.__name__ not in self.made)
        incomplete = (info for info in structs if structs_within(info.cls).keys() - self.made)
        return next(chain(missing, incomplete, choices))


def _parts_of(info):
    yield from getattr(info, "types", ()) or getattr(info, "item_types", ())
    yield from (getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name))
