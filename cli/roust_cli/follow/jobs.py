"""A job's progress, as frames."""

from collections.abc import AsyncIterator
from shlex import quote

import roust.verdicts as verdicts
from roust import Client
from roust.waiting import SMALL_JOB, Goal, is_small
from roust_cli.follow.display import follow
from roust_cli.follow.frames import AllocRow, Frame, Meter
from roust_cli.namespaces import namespace_flag
from roust_cli.terminal import say
from roust_cli.wording import short
from roust_protocol.errors import Denied
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.views import JobView
from roust_protocol.waits import RescheduleDelay


def report(job: JobKey, outcome: Outcome, change: str) -> None:
    if outcome.unchanged:
        change = f'Nothing changed: job "{job}" stays at version {outcome.version}'
    say(f"{change} (evaluation {short(outcome.evaluation)})." if outcome.evaluation else f"{change}.")


async def may_read_jobs(client: Client) -> bool:
    return (await client.own_token()).rights.allow("read-job", client.namespace)


async def check_may_wait(client: Client) -> None:
    if not await may_read_jobs(client):
        raise Denied(f'--wait needs a token with read-job in namespace "{client.namespace}"; nothing was run')


async def follow_job(client: Client, outcome: Outcome, goal: Goal) -> int:
    status_command = f"roust job status{namespace_flag(client.namespace)} {quote(outcome.subject)}"
    return await follow(_frames(client, outcome, goal), status_command)


async def _frames(client: Client, outcome: Outcome, goal: Goal) -> AsyncIterator[Frame]:
    shown: set[str] = set()
    async for job, allocs, verdict in client.follow_job(outcome.subject, goal, version=outcome.version):
        shown |= {alloc.id for alloc in allocs if alloc.live or not alloc.stopped_because}
        current = [alloc for alloc in allocs if alloc.id in shown and not alloc.next]
        rows = [AllocRow.of(alloc) for alloc in sorted(current, key=lambda a: (a.group, a.index))]
        if not is_small(job):  # it is shown by its counts
            rows = [row for row in rows if row.state == "restarting"][:SMALL_JOB]
        has_work = not (verdicts.is_parent(job) or verdicts.awaited(job))
        yield Frame(
            [_meter(job, name, goal) for name in job.groups if has_work], rows, verdicts.waits(job), verdict
        )


def _meter(job: JobView, name: str, goal: Goal) -> Meter:
    group = job.groups[name]
    live = group.pending + group.running
    if goal == "stopped":
        return Meter(name, int(not live), 1, f"{live} still to exit" if live else "all exited")
    # The summary's own counts of ended allocs include history, so a batch job's progress is what is not left.
    retries = sum(
        w.count for w in verdicts.waits(job) if isinstance(w, RescheduleDelay) and w.group.name == name
    )
    unplaced = group.desired - live if verdicts.is_being_planned(job) else group.queued + retries
    if not job.is_batch and goal == "started":
        done, word = group.healthy, "healthy"
    elif goal == "finished":
        done, word = group.desired - unplaced - live, "ended"
    else:
        done, word = group.desired - unplaced, "placed"
    done = max(0, min(done, group.desired))
    counts = [f"{n} {status}" for status in ("running", "pending", "queued") if (n := getattr(group, status))]
    return Meter(name, done, group.desired, ", ".join([f"{done}/{group.desired} {word}", *counts]))
