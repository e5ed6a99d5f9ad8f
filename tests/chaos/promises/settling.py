"""When faults stop, the cluster settles on the desired state, and nothing keeps moving."""

from itertools import pairwise
from math import inf

from tests.chaos.history import NodeSeen, grouped


def differences(history):
    """Between what was last asked for, and both what the cluster says and what its machines run."""
    if not (history.node_reads and history.job_reads):
        yield "the cluster has answered no read"
        return
    for node, seen in history.node_reads[-1].nodes.items():
        if seen != NodeSeen():
            yield f"{node} is {seen}"
    runs, jobs = grouped(history.runs, lambda run: run.job), history.job_reads[-1].jobs
    for job, commands in history.job_commands().items():
        wish = next((command for command in reversed(commands) if command.acknowledged), None)
        running = [run for run in runs[job] if run.ended == inf]
        wanted = []
        if wish and history.policies[job].type == "service":
            wanted = [wish.revision] * wish.count
        elif wish and (left := set(range(wish.count)) - {r.index for r in runs[job] if r.succeeded < inf}):
            yield f"{job} has not run {sorted(left)}"
        if [run.revision for run in running] != wanted or len({run.index for run in running}) != len(running):
            yield f"{job} should run revisions {wanted}, and runs {[f'{r}: {r.revision}' for r in running]}"
        if job in jobs and jobs[job].busy:
            yield f"{job} has an open evaluation"
        if job in jobs and jobs[job].healthy < len(wanted):
            yield f"{job} has {jobs[job].healthy} healthy of {len(wanted)}"


def it_settles(history):
    for difference in differences(history):
        yield history.settled, difference


def nothing_keeps_moving(history):
    for run in history.runs:
        if (last := max(at for at in (run.started, run.told, run.ended) if at < inf)) > history.settled:
            yield last, f"{run} started or stopped"
    for epoch, at in history.epochs.items():
        if at > history.settled:
            yield at, f"a new leader opened epoch {epoch}"
    for earlier, read in pairwise(history.node_reads):
        if earlier.answered > history.settled and read.nodes != earlier.nodes:
            yield read.answered, f"the nodes changed to {read.nodes}"
    for earlier, read in pairwise(history.job_reads):
        if earlier.answered > history.settled:
            for job in (job for job, seen in read.jobs.items() if seen != earlier.jobs.get(job)):
                yield read.answered, f"{job} changed to {read.jobs[job]}"
