import itertools

from roust_protocol.hcl.budget import MAX_STEPS, Budget
from roust_protocol.hcl.conversion import identity, list_of, set_of, unify
from roust_protocol.hcl.values import List, Set, Type, Value, as_list


def setunion(items: List, *others: List) -> Set:
    item, lists = _of_one_type(items, *others)
    return set_of(item, itertools.chain(*lists))


def setintersection(items: List, *others: List) -> Set:
    item, lists = _of_one_type(items, *others)
    shared = set.intersection(*({identity(member) for member in each} for each in lists))
    return set_of(item, (member for member in lists[0] if identity(member) in shared))


def setproduct(first: list[Value], second: list[Value], *others: list[Value], budget: Budget) -> Value:
    given = [first, second, *others]
    lists = [list_of(each) for each in given]
    size = len(lists)
    for each in lists:
        size = min(size * len(each), MAX_STEPS + 1)
    budget.spend(size)
    item = Type("tuple", tuple(each.item for each in lists))
    rows: list[Value] = [list(row) for row in itertools.product(*lists)]
    if not any(isinstance(each, Set) for each in given):
        return List(item, rows)
    budget.weigh(rows)
    return set_of(item, rows)


def _of_one_type(*lists: List) -> tuple[Type, list[list[Value]]]:
    item = unify(each.item for each in lists if each or each.item.kind != "any")
    return item, [as_list(each) for each in list_of([*lists], Type("list", (item,)))]
