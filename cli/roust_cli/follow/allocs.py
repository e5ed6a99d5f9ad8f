"""Following what was asked of one alloc."""

from collections.abc import AsyncIterator

import roust.verdicts as verdicts
from roust import Client
from roust.verdicts import FAILED, Verdict
from roust_cli.follow.display import follow
from roust_cli.follow.frames import AllocRow, Frame
from roust_cli.namespaces import namespace_flag
from roust_cli.wording import short


async def follow_replacement(client: Client, alloc_id: str) -> int:
    """Until the alloc has exited and its replacement is placed."""

    async def frames() -> AsyncIterator[Frame]:
        alloc = await client.alloc(alloc_id)
        # The job's open evaluation carries on the work if a newer command supersedes this one's.
        async for job in client.watch_job(alloc.job.id):
            old = await client.alloc(alloc.id)
            if old.next:
                new = await client.alloc(old.next)
                replaced = Verdict(0, f"{old.name} was replaced by alloc {short(new.id)} on {new.node}.")
                yield Frame(allocs=[AllocRow.of(old), AllocRow.of(new)], verdict=replaced)
            else:
                unwanted = None if job.evaluation else Verdict(0, f"{old.name} needs no replacement.")
                yield Frame((), [AllocRow.of(old)], verdicts.waits(job), verdicts.no_room(job) or unwanted)

    return await follow(frames(), _status_command(client, alloc_id))


async def follow_delivery(client: Client, alloc_id: str, done: str) -> int:
    """Until the alloc's node has carried out the restart or sent the signal."""

    async def frames() -> AsyncIterator[Frame]:
        async for alloc in client.watch_alloc(alloc_id):
            if alloc.cut_off_at is not None:
                yield Frame(
                    verdict=Verdict(FAILED, f"Contact with {alloc.node} was lost before it answered.")
                )
            elif alloc.asked or alloc.actions:
                yield Frame(waits=[f"waiting for {alloc.node}"])
            else:
                yield Frame(verdict=Verdict(0, f"{done} {alloc.name} ({short(alloc.id)}) on {alloc.node}."))

    return await follow(frames(), _status_command(client, alloc_id))


def _status_command(client: Client, alloc_id: str) -> str:
    return f"roust alloc status{namespace_flag(client.namespace)} {short(alloc_id)}"
