"""One run: a cluster, its operators and a nemesis; then calm; then the verdict."""

import asyncio
import contextlib
import time
from collections import Counter
from datetime import UTC, datetime
from math import inf

import msgspec

from roust import RoustError
from tests.chaos import promises
from tests.chaos.cluster import CPU, MEMORY, Cluster
from tests.chaos.history import History
from tests.chaos.nemesis import RECOVERY, Nemesis
from tests.chaos.observer import Observer
from tests.chaos.promises.settling import differences
from tests.chaos.waiting import Stuck, now, until_none
from tests.chaos.workload import Workload

_SHOWN = 5  # breaches of each check


async def run(tarball, folder, seed, steps, timings):
    """Whether every promise held."""
    history, stuck = History(timings=timings, cpu=CPU, memory=MEMORY), []
    async with Cluster.running(tarball, folder, timings, fake_clocks=True) as cluster:
        began = now()
        async with observed(cluster, history):
            try:
                await _storm(cluster, history, seed, steps)
                await _calm(cluster, history)
            except* Stuck as errors:
                stuck = [(now(), "it_recovers", str(error)) for error in _leaves(errors)]
                await _keep_evidence(cluster)
    _summarise(history, now() - began)
    return verdict(history, folder, stuck)


@contextlib.asynccontextmanager
async def observed(cluster, history):
    async with cluster.connect() as client, asyncio.TaskGroup() as tasks:
        observer = Observer(client, cluster.machines, history)
        observing = tasks.create_task(observer.run())
        yield
        observing.cancel()
        observer.read_machines()
        with contextlib.suppress(RoustError):  # for the reasons behind what the machines have just told
            await observer.read_jobs()
        for machine in cluster.machines:
            history.logs |= await machine.gather_logs()


async def _storm(cluster, history, seed, steps):
    async with cluster.connect() as client, asyncio.TaskGroup() as tasks:
        workload = Workload(client, [node.name for node in cluster.nodes], history, seed)
        working = tasks.create_task(workload.run())
        await Nemesis(cluster, history, say).deal(steps)
        workload.finish()
        if not (await asyncio.wait([working], timeout=RECOVERY))[0]:
            raise Stuck(f"commands still fail: {[c for c in history.commands if not c.acknowledged][-1]}")


async def _calm(cluster, history):
    since = now()

    async def unsettled():
        if min(history.job_reads[-1].asked, history.node_reads[-1].answered) < since:
            return ["the cluster has answered no read"]
        return list(differences(history))

    await until_none(unsettled, RECOVERY, every=0.5)
    await cluster.until_whole(RECOVERY)
    history.log_end = max((await cluster.copy_ends()).values())
    history.settled = now() + 1  # the news of the last exit is on its way
    await asyncio.sleep(1 + 2 * history.timings.node_silence)  # every timer that acts on silence has run
    history.copy_ends = await cluster.copy_ends()


async def _keep_evidence(cluster):
    for machine in cluster.machines:
        await machine.do(
            "run", ["tar", "--create", "--file", "/shared/data.tar", "--directory", "/data", "roust"], {}
        )
    (cluster.folder / "status.txt").write_text((await cluster.cli("cluster", "status"))[1])


def verdict(history, folder, also_broken):
    (folder / "history.json").write_bytes(msgspec.json.encode(msgspec.structs.replace(history, logs={})))
    found = [*promises.breaches(history), *also_broken]
    if also_broken:  # it may have had no calm to settle in
        found = [breach for breach in found if breach[1] != "it_settles"]
    shown = Counter()
    for at, check, what in found:
        shown[check] += 1
        if shown[check] <= _SHOWN:
            say(at, f"BROKEN {check}: {what}")
    print(f"FAILED: {dict(shown)}" if found else "PASSED: every promise held")
    return not found


def say(at, words):
    """With the time as the daemons' logs have it, and as the history does."""
    if at < inf:
        words = f"{datetime.fromtimestamp(time.time() - now() + at, UTC):%T.%f}"[:-4] + f" {at:8.2f} {words}"
    print(words)


def _summarise(history, seconds):
    kinds = Counter(fault.kind for fault in history.faults)
    print(f"\n{len(history.faults)} faults in {seconds:.0f}s")
    for kind, count in sorted(kinds.items()):
        print(f"{count:5} {kind}")
    for label, counts in {
        "commands": Counter(command.result for command in history.commands),
        "allocs stopped": Counter(seen.stop_reason for seen in history.allocs.values() if seen.stop_reason),
    }.items():
        print(f"{label}: {', '.join(f'{count} {what}' for what, count in counts.most_common())}")
    print(f"{len(history.runs)} task runs, {len(history.epochs)} leaders seen")


def _leaves(error):
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]
