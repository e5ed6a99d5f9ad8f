"""Running one workload on both products, each time on a fresh cluster."""

import asyncio
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import uvloop

from benchmarks.bench import Bench
from benchmarks.clusters.cluster import Cluster
from benchmarks.clusters.nomad import NomadCluster
from benchmarks.clusters.roust import RoustCluster
from benchmarks.connections import Connections, Refused
from benchmarks.workloads import Figures, Workload

_TIMEOUT = 100  # seconds for each run

Results = dict[str, dict[str, list[float]]]  # by figure, then by product


class NotYet(Exception):
    """roust refused the workload's job, for a feature that it lacks."""


def race(workload: Workload, repeat: int) -> Results:
    """The products take turns, so that a change in the machine's load falls on both."""
    results: Results = defaultdict(lambda: defaultdict(list))
    for kind in (RoustCluster, NomadCluster) * repeat:
        try:
            figures = run_once(workload, kind(workload.shape))
        except Refused as refusal:
            if refusal.status == 400 and "not supported" in refusal.message:
                raise NotYet(" ".join(refusal.message.split())) from None
            raise
        for figure, value in figures.items():
            results[figure][kind.product].append(value)
    return results


def run_once(workload: Workload, cluster: Cluster) -> Figures:
    async def run(scratch: Path) -> Figures:
        with closing(Connections(cluster.token)) as connections:
            return await asyncio.wait_for(
                workload.run(Bench(cluster, connections, scratch, launched)), _TIMEOUT
            )

    launched = time.time()
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch, cluster:
        return uvloop.run(run(Path(scratch)))
