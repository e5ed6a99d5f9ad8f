"""Draws a plan of faults from a seed, and deals them.

The seed fixes their kinds, order, lengths and aims. Who leads when one strikes is up to the cluster.
"""

import asyncio
import contextlib
import random
from dataclasses import dataclass

from roust import RoustError
from tests.chaos.faults import KINDS, Blow
from tests.chaos.faults.kind import Kind
from tests.chaos.history import Fault
from tests.chaos.waiting import now

RECOVERY = 90  # seconds, for the cluster to be whole again once no fault is left
_BREATH = 0.6  # servers report their health twice a second, so until then it is from before the fault
_ELECTION = 6.0  # of the bus, typically


@dataclass(frozen=True)
class Step:
    kind: Kind
    aim: str
    lasts: float
    next_after: float | None  # when the next fault joins this one; None to let the cluster recover first
    seed: int


def plan(seed, length, timings, kinds=None):
    """Kinds are dealt like cards, so that a run gets its share of each, and a short one few repeats."""
    rng, deck, steps = random.Random(seed), [], []
    while len(steps) < length:
        if not deck:
            deck = [KINDS[name] for name in sorted(kinds or KINDS) for _ in range(KINDS[name].weight)]
            rng.shuffle(deck)
        kind, silence = deck.pop(), timings.node_silence
        # A long fault outlasts the patience of the cluster, and a short one ends within it.
        if is_long := rng.random() < 0.35:
            lasts = 1.2 * silence + rng.uniform(0, 1 if kind.on == "node" else _ELECTION)
        else:
            lasts = rng.uniform(0.05, 0.5) * silence
        next_after = rng.uniform(0, 0.6) * lasts if rng.random() < (0.6 if is_long else 0.25) else None
        aim = rng.choice(["leader", "leader", "stream leader", "stream leader", "any"])
        steps.append(Step(kind, "any" if kind.on == "node" else aim, lasts, next_after, rng.getrandbits(32)))
    return steps


class Nemesis:
    def __init__(self, cluster, history, say):
        self._cluster, self._history, self._say = cluster, history, say
        self._struck = {}  # the fault that has each machine

    async def deal(self, steps):
        async with asyncio.TaskGroup() as faults:
            for number, step in enumerate(steps, 1):
                rng = random.Random(step.seed)
                machines, roles = await self._aim(step, rng)
                blow = Blow(self._cluster, machines, rng, step.lasts)
                struck = faults.create_task(self._strike(number, step.kind, blow, roles))
                self._struck |= dict.fromkeys(machines, struck)
                if step.next_after is not None and number < len(steps):
                    await asyncio.sleep(step.next_after)
                else:
                    await self._until_free(self._cluster.machines)
                    await asyncio.sleep(_BREATH)
                    await self._cluster.until_whole(RECOVERY)

    async def _aim(self, step, rng):
        cluster, on = self._cluster, step.kind.on
        pool = {"node": cluster.nodes, "everything": cluster.machines}.get(on, cluster.servers)
        pool = rng.sample(pool, len(pool))
        if on in ("servers", "everything") or all(map(self._is_struck, pool)):
            await self._until_free(pool)
        roles = await self._roles() if on != "node" else {}
        pool.sort(key=lambda machine: (self._is_struck(machine), machine is not roles.get(step.aim)))
        if on in ("node", "server"):
            del pool[1:]
        return pool, [role for role, machine in roles.items() if machine is pool[0]]

    async def _roles(self):
        """As far as the cluster will say at once. Under another fault it may not."""
        roles = {}
        with contextlib.suppress(RoustError, TimeoutError):
            async with asyncio.timeout(0.5):
                roles["stream leader"] = await self._cluster.stream_leader()
                roles["leader"] = await self._cluster.leader()
        return roles

    async def _strike(self, number, kind, blow, roles):
        names = tuple(machine.name for machine in blow.machines)
        fault = Fault(kind=kind.name, machines=names, harms=kind.harms, began=now())
        beside = [other.kind for other in self._history.faults if other.healed > fault.began]
        self._history.faults.append(fault)
        try:
            await kind.strike(blow)
            fault.healed = now()
        finally:
            notes = [*roles, blow.detail, *(f"during {other}" for other in beside)]
            where = names[0] if len(names) == 1 else f"{kind.on}, {names[0]} first"
            words = f"#{number} {kind.name} on {where} for {now() - fault.began:.1f}s"
            self._say(fault.began, words + (f" ({'; '.join(filter(None, notes))})" if any(notes) else ""))

    def _is_struck(self, machine):
        return machine in self._struck and not self._struck[machine].done()

    async def _until_free(self, machines):
        if faults := {self._struck[machine] for machine in machines if self._is_struck(machine)}:
            await asyncio.wait(faults)
