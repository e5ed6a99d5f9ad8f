"""Answering a client's request for a task's output, which the leader has checked and forwarded."""

import asyncio

from msgspec import Raw
from msgspec.msgpack import encode

from roust_agent.core.workload import Workload
from roust_agent.world import World
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.records import Failure
from roust_protocol.node_messages import TailLog
from roust_protocol.requests import Reply
from roust_protocol.views import LogChunk

_POLL = 0.05


async def answer_tail(world: World, workload: Workload, tail: TailLog, reply_to: str) -> None:
    deadline = world.clock() + tail.wait
    try:
        while not ((chunk := _read(world, workload, tail)).data or chunk.ended or world.clock() >= deadline):
            await asyncio.sleep(_POLL)
        reply = Reply(value=Raw(encode(chunk)))
    except (NotFound, Refused) as error:
        reply = Reply(failure=Failure.of(error))
    await world.bus.publish(reply_to, encode(reply))


def _read(world: World, workload: Workload, tail: TailLog) -> LogChunk:
    alloc = workload.allocs.get(tail.alloc)
    if alloc is None and tail.exited:
        raise NotFound(f"{world.name} no longer has the logs of alloc {tail.alloc[:8]}, or never ran it")
    if alloc is None:
        return LogChunk(tail.alloc, b"", max(tail.offset, 0), caught_up=True, ended=False)
    logs = next(task.logs for task in alloc.group.tasks if task.name == tail.task)
    if logs.disabled:
        raise Refused(f'task "{tail.task}" keeps no logs; remove `disabled` from its `logs` block')
    try:
        data, offset, caught_up = world.host.read_log(tail, logs)
    except OSError as error:
        raise Refused(f"{world.name} cannot read {error.filename}: {error.strerror}") from None
    ended = caught_up and alloc.tasks[tail.task].phase == "dead"
    return LogChunk(tail.alloc, data, offset, caught_up, ended)
