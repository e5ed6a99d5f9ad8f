"""Handing out one node's devices. A request is met from one group of them, and no two requests share one."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from roust_protocol.model.inventory import MAX_DEVICE_GROUPS, HeldDevices
from roust_protocol.model.placement import Device
from roust_server.scheduler.device_rules import accepted, liking
from roust_server.state.holdings import Stock


class _Option(NamedTuple):
    """One group, as a source for one request."""

    worth: int  # no two assignments add up to the same, so every way of searching finds the same best
    request: int
    group: int
    wanted: int
    ids: list[str]  # those that are free and would do, the preferred ones first


class DeviceChoice:
    """What a node could give to allocs with these requests, each after its task."""

    def __init__(self, stock: Stock, requests: Sequence[tuple[str, Device]]) -> None:
        self._groups, self._requests = stock.inventory.devices, requests
        self._options: list[_Option] = []
        for position, (_, request) in enumerate(requests):
            for number, group in enumerate(self._groups):
                if ids := accepted(request, group):
                    worth = liking(request, group, ids) * MAX_DEVICE_GROUPS ** len(requests)
                    worth -= number * MAX_DEVICE_GROUPS**position
                    held = stock.held_in(group.title)
                    free = [one for one in ids if one not in held]
                    self._options.append(_Option(worth, position, number, request.count, free))

    def free_for(self, request: int) -> int:
        """In the group that has most."""
        return max((len(option.ids) for option in self._options if option.request == request), default=0)

    def free_together(self) -> int:
        """How many devices could be given, to as many of the requests as can be met at once."""
        return max(sum(option.wanted for option in chosen) for _, chosen in _ways(self._options).values())

    def grant(self) -> tuple[HeldDevices, ...]:
        """Empty if the requests cannot all be met."""
        granted = []
        for option, ids in self._first():
            group, task = self._groups[option.group], self._requests[option.request][0]
            granted.append(HeldDevices(task, group.vendor, group.type, group.name, (*ids,), group.variable))
        return tuple(granted)

    def affinity(self) -> float:
        """Averaged over the tasks that ask, so that more of them do not outweigh the node's other merits."""
        total = sum(
            liking(self._requests[option.request][1], self._groups[option.group], ids)
            for option, ids in self._first()
        )
        return total / len({task for task, _ in self._requests})

    def spaces(self, enough: int) -> int:
        """How many allocs would be granted theirs, one after another. It may stop counting at `enough`."""
        options, spaces = self._options, 0
        while spaces < enough and (chosen := _best(options, len(self._requests))):
            shared = _by_group(chosen)
            each = {group: sum(option.wanted for option in rivals) for group, rivals in shared.items()}
            # A choice stays the best while it can be met, so it is made for many allocs at once.
            if times := min(_agreement(shared[group]) // count for group, count in each.items()):
                taken = {group: set(shared[group][0].ids[: times * count]) for group, count in each.items()}
            else:
                times, taken = 1, {group: set(_owners(rivals)) for group, rivals in shared.items()}
            spaces += times
            options = [
                option._replace(ids=[one for one in option.ids if one not in gone])
                if (gone := taken.get(option.group))
                else option
                for option in options
            ]
        return spaces

    def _first(self) -> Iterator[tuple[_Option, list[str]]]:
        for rivals in _by_group(_best(self._options, len(self._requests))).values():
            owners = _owners(rivals)
            for option in rivals:
                yield option, [one for one in option.ids if owners.get(one) is option]


def _by_group(options: Sequence[_Option]) -> dict[int, list[_Option]]:
    groups: dict[int, list[_Option]] = {}
    for option in options:
        groups.setdefault(option.group, []).append(option)
    return groups


def _agreement(rivals: Sequence[_Option]) -> int:
    """How many devices they would all take first, in the same order."""
    ranks = zip(*(option.ids for option in rivals), strict=False)
    return sum(1 for _ in takewhile(lambda ids: len(set(ids)) == 1, ranks))


def _best(options: Sequence[_Option], requests: int) -> list[_Option]:
    """One option for each request, in their order; or none at all."""
    usable = [option for option in options if len(option.ids) >= option.wanted]
    favourites = {option.request: option for option in sorted(usable)}
    if len(favourites) < requests:
        return []
    greedy = [favourites[request] for request in range(requests)]
    if all(len(_owners(rivals)) == sum(o.wanted for o in rivals) for rivals in _by_group(greedy).values()):
        return greedy
    _, chosen = _ways(usable).get(2**requests - 1, (0, []))
    return sorted(chosen, key=lambda option: option.request)


def _ways(options: Sequence[_Option]) -> dict[int, tuple[int, list[_Option]]]:
    """For each set of requests that can be met, as bits, the best way and its worth."""
    ways: dict[int, tuple[int, list[_Option]]] = {0: (0, [])}
    for rivals in _by_group(options).values():
        together = list(_sets_that_fit(rivals))
        for met, (worth, chosen) in list(ways.items()):
            for more, gain, added in together:
                if not met & more and (met | more not in ways or ways[met | more][0] < worth + gain):
                    ways[met | more] = (worth + gain, chosen + added)
    return ways


def _sets_that_fit(rivals: Sequence[_Option]) -> Iterator[tuple[int, int, list[_Option]]]:
    """By Hall's theorem: a set fits if it accepts enough devices between them, and so does each subset."""
    fitting: dict[int, tuple[set[str], list[_Option]]] = {0: (set(), [])}
    for option in rivals:
        for bits, (ids, chosen) in list(fitting.items()):
            bits, ids, chosen = bits | 1 << option.request, ids.union(option.ids), [*chosen, option]
            subsets_fit = all(bits ^ 1 << other.request in fitting for other in chosen)
            if subsets_fit and len(ids) >= sum(other.wanted for other in chosen):
                fitting[bits] = (ids, chosen)
                yield bits, sum(other.worth for other in chosen), chosen


def _owners(rivals: Sequence[_Option]) -> dict[str, _Option]:
    """Shares out one group. A request that finds nothing free takes from another that can make do."""
    owners: dict[str, _Option] = {}
    unowned = {option.request: (one for one in option.ids if one not in owners) for option in rivals}

    def give_one(option: _Option, asked: set[int]) -> bool:
        asked.add(option.request)
        found = next(unowned[option.request], None) or next(
            (one for one in option.ids if owners[one].request not in asked and give_one(owners[one], asked)),
            None,
        )
        if found:
            owners[found] = option
        return found is not None

    for option in rivals:
        all(give_one(option, set()) for _ in range(option.wanted))
    return owners
