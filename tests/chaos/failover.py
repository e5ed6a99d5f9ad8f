"""Measures how long the cluster accepts no job after a loss, at the default timers."""

import asyncio
import random
import re
import time
from datetime import datetime
from itertools import count, cycle, islice, product
from statistics import median

from tests.chaos import timers
from tests.chaos.cluster import Cluster
from tests.chaos.faults.network import cut, mend
from tests.chaos.jobs import idle_job_file, job
from tests.chaos.launch import launch, parser
from tests.chaos.waiting import now, until_none

_SCHEDULER_TARGET = 0.5
_SERVER_TARGET = 1.0  # beyond the bus's election
_CALM = 2.0  # between samples, so that none measures the end of the one before
_ELECTED = re.compile(r"timestamp=(\S+) .*new stream leader for 'roust-log'")
_revisions = count()


async def measure(tarball, folder, samples):
    async with Cluster.running(tarball, folder, timers.DEFAULT) as cluster:
        print("SIGKILL of the leading scheduler: seconds until a job is accepted")
        times = [await _lose_scheduler(cluster) for _ in range(samples)]
        print(" ".join(f"{seconds:.3f}" for seconds in times))
        _summarise(times, _SCHEDULER_TARGET)

        for silently in (False, True):
            print(f"\nLoss of a server, {'in silence' if silently else 'with its connections reset'}")
            print("led stream  led cluster  election  accepted  beyond election    CLI  CLI's exit")
            roles = islice(cycle(product((True, False), repeat=2)), samples)
            _summarise([await _lose_server(cluster, *each, silently) for each in roles], _SERVER_TARGET)
    return True


async def _lose_scheduler(cluster):
    await _calm(cluster)
    leader, began = await cluster.leader(), now()
    assert await leader.do("kill", "scheduler")
    return await _accepted(cluster) - began


async def _lose_server(cluster, led_stream, led, silently):
    lost = await _server_that(cluster, led_stream, led)
    (file := cluster.folder / "idle.nomad.hcl").write_text(idle_job_file(next(_revisions)))

    async def through_the_cli():
        code, output = await cluster.cli("job", "run", str(file))
        return now(), f"{code}: {output}" if code else code

    await (cut(lost) if silently else lost.do("cut_power"))
    began, wall = now(), time.time()
    accepted, (cli_done, code) = await asyncio.gather(_accepted(cluster), through_the_cli())
    election = await _elected_at(cluster, wall) - wall if led_stream else 0.0
    if silently:
        await lost.do("cut_power")
        await mend(lost)
    await lost.start()

    accepted -= began
    print(
        f"{'yes' if led_stream else 'no':10}  {'yes' if led else 'no':11}  {election:8.2f}  {accepted:8.2f}"
        f"  {accepted - election:15.2f}  {cli_done - began:5.2f}  {code}"
    )
    return accepted - election


async def _server_that(cluster, leads_stream, leads):
    while True:
        await _calm(cluster)
        stream_leader, leader = await cluster.stream_leader(), await cluster.leader()
        for server in random.sample(cluster.servers, len(cluster.servers)):
            if (server is stream_leader, server is leader) == (leads_stream, leads):
                return server
        await leader.do("kill", "scheduler")  # another draw


async def _accepted(cluster):
    await cluster.client.run_job(job("probe", count=0, revision=next(_revisions)))
    return now()


async def _elected_at(cluster, since):
    """By the log of the nats-server that won."""
    found = []

    async def not_logged():
        for server in cluster.servers:
            for stamp in _ELECTED.findall("".join((await server.gather_logs()).values())):
                at = datetime.fromisoformat(stamp).timestamp()
                found.extend([at] if at > since else [])
        return [] if found else ["no nats-server has logged an election"]

    await until_none(not_logged, 10)
    return min(found)


async def _calm(cluster):
    await asyncio.sleep(_CALM)
    await cluster.cli("cluster", "status", "--wait", "60s", check=True)
    await cluster.until_whole(60)
    await asyncio.sleep(_CALM)


def _summarise(times, target):
    within = sum(seconds <= target for seconds in times)
    print(f"median {median(times):.2f}, worst {max(times):.2f}; {within} of {len(times)} within {target:g}")


if __name__ == "__main__":
    arguments = parser("tests.chaos.failover", __doc__)
    arguments.add_argument("--samples", type=int, default=12)
    options = arguments.parse_args()
    launch("tests.chaos.failover", options, lambda tarball, folder: measure(tarball, folder, options.samples))
