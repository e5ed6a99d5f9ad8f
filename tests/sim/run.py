"""One seeded run: random work and random faults, then healing, settling and replay."""

import contextlib
import hashlib
import random
from collections import Counter
from typing import NamedTuple

from roust_protocol.timings import Timings
from roust_server.settings import Settings
from tests.sim.cluster import Sim
from tests.sim.faults import Faults
from tests.sim.needs import random_node
from tests.sim.replay import decide_again
from tests.sim.settling import demand_settling
from tests.sim.workload import Operator

RARE_PATHS = (
    "takeover with an append in flight",
    "lost acknowledgement",
    "orphaned KV write",
    "torn decision",
    "resync",
    "snapshot restored",
    "adoption",
    "node ahead",
    "wrong clock overruled",
    "grant",
    "preemption",
    "periodic launch",
    "dispatch",
    "release",
)

# Garbage is collected within a run. Receipts still outlast a client's patience and a frozen leader's backlog.
_TIMINGS = Timings(
    ping=1.0, node_restart=20, collect=15, keep_receipts=100, keep_allocs=10, keep_jobs=30, keep_nodes=15
)
_STORM = 60


class Result(NamedTuple):
    rare: Counter
    decisions: int
    digest: str  # of the whole log


def run_seed(seed, after=lambda sim: None):
    shape = random.Random(seed)
    settings = Settings(
        timings=_TIMINGS,
        slice=shape.choice([2, 1000]),
        frame_size=shape.choice([1500, 1500, 100_000]),
        snapshot_after=shape.choice([100_000, 400_000]),
    )
    with contextlib.closing(Sim(seed, settings, servers=shape.choice([1, 2, 2, 3]))) as sim:
        try:
            operator = Operator(sim, plain=seed % 3 == 0)
            _storm(sim, operator, loses_history=shape.random() < 0.4)
            demand_settling(sim, operator)
        except BaseException as error:
            error.add_note(f"replay it with: python -m tests.sim --first {seed} --seeds 1 --story")
            raise
        finally:
            after(sim)
    assert decide_again(sim.first_snapshot, sim.storage.frames).records() == sim.truth.records(), (
        f"seed {seed}"
    )
    return Result(
        sim.promises.rare, sim.truth.index, hashlib.sha256(b"".join(sim.storage.frames)).hexdigest()
    )


def _storm(sim, operator, loses_history):
    rng = sim.rng
    faults = Faults(sim, operator)
    nodes = [f"n{number}" for number in range(1, rng.randint(3, 4) + 1)]
    sim.skews |= {name: rng.uniform(-1, 1) for name in sim.servers} | {
        n: rng.uniform(-300, 300) for n in nodes
    }
    memory = rng.choice([1200, 2400, 4800 if operator.plain else 1600])
    for number, name in enumerate(nodes, 1):
        sim.join(
            name, cpu=2000, memory=memory, wait=False, **({} if operator.plain else random_node(rng, number))
        )
    operator.submit_all()
    share_of_faults = rng.choice([0.2, 0.5, 0.7])
    while sim.now < _STORM * (2 if loses_history else 1):
        sim.run_for(rng.choice([0.002, 0.3, 1.5, 5]))
        operator.tend_recovery()
        if loses_history and rng.random() < 0.1:
            faults.save_or_lose_history()
        elif rng.random() < share_of_faults:
            faults.strike()
        else:
            operator.act()
    faults.heal()
