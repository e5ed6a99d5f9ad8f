"""A rolling restart of every server and agent, which must restart no task and fail no command."""

import asyncio
from itertools import count
from math import inf

from tests.chaos import timers
from tests.chaos.cluster import CPU, MEMORY, Cluster
from tests.chaos.history import Command, History, Policy
from tests.chaos.jobs import idle_job_file, job
from tests.chaos.launch import launch, parser
from tests.chaos.promises.settling import differences
from tests.chaos.run import observed, verdict
from tests.chaos.waiting import now, until_none

_TASKS = 6


async def roll(tarball, folder):
    history = History(timings=timers.DEFAULT, cpu=CPU, memory=MEMORY, policies={"web": Policy()})
    outcomes = []

    async def unsettled():
        return list(differences(history))

    async with Cluster.running(tarball, folder, history.timings) as cluster, observed(cluster, history):
        sent = now()
        await cluster.client.run_job(job("web", count=_TASKS))
        facts = {"result": "acknowledged", "count": _TASKS, "version": 0}
        history.commands.append(Command(kind="run", subject="web", sent=sent, answered=now(), **facts))
        await until_none(unsettled, 60)

        done = asyncio.Event()
        async with asyncio.TaskGroup() as operators:
            operators.create_task(_use_the_cli(cluster, done, outcomes))
            for machine in cluster.machines:
                await _restart(cluster, machine)
            done.set()
        await until_none(unsettled, 60)

    slowest = max(seconds for _, _, seconds in outcomes)
    print(f"{len(outcomes)} commands, of which the slowest took {slowest:.1f}s")
    broken = [(inf, "no_command_fails", output) for code, output, _ in outcomes if code]
    if len(history.runs) != _TASKS:
        broken.append((inf, "no_task_restarts", f"{_TASKS} tasks ran {len(history.runs)} times"))
    return verdict(history, folder, broken)


async def _restart(cluster, machine):
    async def started_at():
        return (await cluster.client.node(machine.name)).node.fingerprint.agent_started_at

    async def unheard():
        return [f"{machine.name} has not reported"] if await started_at() == before else []

    began, before = now(), await started_at() if machine.role == "node" else None
    await machine.restart()
    if machine.role == "node":
        await until_none(unheard, 60)
    await cluster.cli("cluster", "status", "--wait", "60s", check=True)
    print(f"{machine.name} was restarted in {now() - began:.1f}s")


async def _use_the_cli(cluster, done, outcomes):
    file = cluster.folder / "idle.nomad.hcl"
    for serial in count():
        file.write_text(idle_job_file(serial))
        for words in (("job", "run", str(file)), ("job", "status", "web"), ("node", "status")):
            began = now()
            code, output = await cluster.cli(*words)
            outcomes.append((code, f"roust {' '.join(words)} exited with {code}: {output}", now() - began))
        if done.is_set():
            return


if __name__ == "__main__":
    launch("tests.chaos.rolling", parser("tests.chaos.rolling", __doc__).parse_args(), roll)
