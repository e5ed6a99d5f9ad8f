from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import convert, equal, identity, list_of, type_of, unify
from roust_protocol.hcl.operators import calculate
from roust_protocol.hcl.values import (
    NUMBER,
    STRING,
    List,
    Map,
    Type,
    Value,
    as_list,
    as_map,
    as_ordered,
    as_string,
    mismatch,
)

_MAX_RANGE = 1024  # as in Nomad


def length(collection: Value) -> Decimal:
    if isinstance(collection, list | Map):
        return Decimal(len(collection))
    if isinstance(collection, dict):
        raise ValueError("it does not count a { } that has no map type; write length(keys(VALUE))")
    if isinstance(collection, str):
        raise ValueError("it does not count a string; use strlen")
    raise mismatch("a list or a map", collection)


def element(items: Value, position: int) -> Value:
    if not (ordered := as_ordered(items)):
        raise ValueError("the list is empty")
    return ordered[position % len(ordered)]


def index(collection: Value, key: Value) -> Value:
    """The item at a key. Terraform's function of this name searches instead."""
    if isinstance(collection, Map):
        if isinstance(key, str) and key in collection:
            return collection[key]
    elif isinstance(key, Decimal) and 0 <= key < len(items := as_ordered(collection)) and key == int(key):
        return items[int(key)]
    raise ValueError("there is no item at that key; it is COLLECTION[KEY], and does not search for a value")


def lookup(entries: dict[str, Value], key: str, default: Value, *, budget: Budget) -> Value:
    if default is None:
        raise ValueError("the default cannot be null; write try(MAP[KEY], null)")
    if isinstance(entries, Map):
        budget.weigh(default, entries.item)
        default = convert(default, entries.item)
    return entries.get(key, default)


def contains(items: list[Value], value: Value) -> bool:
    if value is None:
        raise mismatch("a value to look for", value)
    return any(equal(item, value) for item in items)


def keys(entries: dict[str, Value]) -> Value:
    names: list[Value] = [*sorted(entries)]
    return List(STRING, names) if isinstance(entries, Map) else names


def values(entries: dict[str, Value]) -> Value:
    items = [entries[key] for key in sorted(entries)]
    return List(entries.item, items) if isinstance(entries, Map) else items


def zipmap(names: list[str], items: Value) -> Value:
    if len(names) != len(ordered := as_ordered(items)):
        raise ValueError(f"there are {len(names)} keys and {len(ordered)} values")
    pairs = zip(names, ordered, strict=True)
    return Map(items.item, pairs) if isinstance(items, List) else dict(pairs)


def merge(*maps: Value) -> Value:
    given = [as_map(each) for each in maps if each is not None]
    pairs = (pair for each in given for pair in each.items())
    if given and isinstance(given[0], Map) and len(set(map(type_of, maps))) == 1:
        return Map(given[0].item, pairs)
    return dict(pairs)


def concat(first: Value, *others: Value) -> Value:
    lists = [as_ordered(each) for each in (first, *others)]
    items = [item for each in lists for item in each]
    if all(isinstance(each, List) for each in lists):
        with suppress(ValueError):  # lists with no common type make a tuple
            return convert(items, unify(map(type_of, lists)))
    return items


def flatten(items: list[Value]) -> Value:
    def leaves(nested: list[Value]) -> Iterator[Value]:
        for item in nested:
            yield from leaves(item) if isinstance(item, list) else [item]

    return list(leaves(items))


def slice_(items: Value, start: int, end: int) -> Value:
    if not 0 <= start <= end <= len(ordered := as_ordered(items)):
        raise ValueError(f"a list of {len(as_list(items))} has no part from {start} to {end}")
    return List(items.item, ordered[start:end]) if isinstance(items, List) else ordered[start:end]


def chunklist(items: List, size: int) -> List:
    if size < 0:
        raise ValueError("the size is negative")
    size = size or len(items) or 1
    chunks = (List(items.item, items[start : start + size]) for start in range(0, len(items), size))
    return List(Type("list", (items.item,)), chunks)


def coalesce(value: Value, *others: Value) -> Value:
    wanted = unify(map(type_of, (value, *others)))
    for each in (value, *others):
        if each is not None:
            return convert(each, wanted)
    raise ValueError("every argument is null")


def coalescelist(items: Value, *others: Value) -> Value:
    for each in [as_ordered(each) for each in (items, *others)]:
        if each:
            return each
    raise ValueError("every list is empty")


def compact(items: list[Value]) -> List:
    return List(STRING, filter(None, list_of(items, STRING)))


def distinct(items: List) -> List:
    return List(items.item, {identity(item): item for item in items}.values())


def sort(items: list[str]) -> List:
    return List(STRING, sorted(items))


def range_(first: Decimal, *others: Decimal, budget: Budget) -> List:
    if len(others) > 2:
        raise ValueError("write range(END), range(START, END) or range(START, END, STEP)")
    number, end = (first, others[0]) if others else (Decimal(0), first)
    step = others[1] if len(others) == 2 else Decimal(-1 if end < number else 1)
    if (end < number and step >= 0) or (end > number and step <= 0):
        raise ValueError(f"steps of {as_string(step)} never reach the end")
    numbers = List(NUMBER, [])
    while number > end if step < 0 else number < end:
        if len(numbers) == _MAX_RANGE:
            raise ValueError(f"it makes at most {_MAX_RANGE} numbers")
        budget.spend(1)
        numbers.append(number)
        number = calculate("+", number, step, budget)
    return numbers
