"""Where forwarded requests arrive. Nothing here may hold up the agent's loop or crowd out its heartbeats."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import structlog
from msgspec import DecodeError, Raw
from msgspec.msgpack import Decoder, encode
from msgspec.structs import replace

from roust_agent.agent import Agent
from roust_agent.core.alloc import AllocRun
from roust_agent.desk import files
from roust_agent.desk.log_files import read_log
from roust_agent.desk.paths import AllocFolder
from roust_agent.desk.sessions import Sessions
from roust_agent.desk.usage import Meter
from roust_agent.host import MB, LinuxHost
from roust_agent.world import World
from roust_protocol import node_requests as asks
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.receipts import Failure
from roust_protocol.node_messages import Forwarded
from roust_protocol.requests import Reply

log = structlog.get_logger()

T = TypeVar("T")

MAX_REQUESTS = 2048  # under way at once; most of them are followers, waiting for more
MAX_REQUESTS_OF_A_TOKEN = 1024

_THREADS = 4
_POLL = 0.05
_POLLS_PER_SECOND = 500  # of all the followers together
_MAX_BACKLOG = MB  # unsent, and so ahead of the next heartbeat
_KEPT_CHANGES = 256

_decode = Decoder(asks.NodeRequest).decode


class Desk:
    def __init__(self, world: World, agent: Agent, host: LinuxHost, backlog: Callable[[], int]) -> None:
        self._world = world
        self._agent = agent
        self._allocs = host.alloc_folder
        self._backlog = backlog
        self._sessions = Sessions(host.keeper_folder, lease=world.timings.node_restart / 2)
        self._meter = Meter(
            host.pids, host.alloc_folder, float(world.fingerprint.attributes["cpu.frequency"])
        )
        self._threads = ThreadPoolExecutor(_THREADS, "desk")
        self._turns = asyncio.Semaphore(_THREADS)
        self._under_way: Counter[str] = Counter()  # by token
        self._changes: dict[tuple[str, str], None] = {}  # the latest requests that changed the meta

    async def answer(self, asker: Forwarded, reply_to: str) -> None:
        self._under_way[asker.token] += 1
        try:
            reply = Reply(value=Raw(encode(await self._respond(self._admitted(asker), asker))))
        except (NotFound, Refused) as error:
            reply = Reply(failure=Failure.of(error))
        except Exception:  # the client would ask again, and take down the next agent too
            log.exception("a request failed", actor=asker.actor)
            reply = Reply(
                failure=Failure("refused", f"{self._world.name} hit a bug; its log has the details")
            )
        finally:
            self._under_way -= Counter([asker.token])
        await self._world.bus.publish(reply_to, encode(reply))

    def _admitted(self, asker: Forwarded) -> asks.NodeRequest:
        name = self._world.name
        if self._under_way[asker.token] > MAX_REQUESTS_OF_A_TOKEN or self._under_way.total() > MAX_REQUESTS:
            raise Refused(
                f"{name} is too busy: it takes {MAX_REQUESTS} requests at once,"
                f" and {MAX_REQUESTS_OF_A_TOKEN} of one token; follow fewer logs, or try again"
            )
        try:
            request: asks.NodeRequest = _decode(asker.body)
        except DecodeError:
            raise Refused(f"{name} does not know this request; upgrade its agent") from None
        return request

    async def _respond(self, request: asks.NodeRequest, asker: Forwarded) -> object:
        match request:
            case asks.ReadLog() | asks.ReadFile():
                return await self._follow(request, asker)
            case asks.StatFile():
                return await self._on_disk(files.describe, self._folder(self._alloc(request, asker)), request)
            case asks.ListFiles():
                return await self._on_disk(
                    files.list_page, self._folder(self._alloc(request, asker)), request
                )
            case asks.OpenExec():
                alloc = self._alloc(request, asker)
                if alloc.tasks[request.task].phase != "running":
                    status = f"roust alloc status {request.alloc[:8]}"
                    raise Refused(f'task "{request.task}" is not running; `{status}` says why')
                return self._sessions.open(request, alloc.run_id(request.task), asker)
            case asks.OfSession():
                value = await self._sessions.answer(request, asker)
                await self._room_to_send()
                return value
            case asks.GetAllocUsage():
                return await self._meter.of_alloc(request.alloc)
            case asks.GetNodeUsage():
                return await self._meter.of_node()
            case asks.GetNodeMeta():
                return self._meta()
            case asks.ApplyNodeMeta():
                return await self._apply_meta(request, asker)

    async def _follow(self, request: asks.ReadLog | asks.ReadFile, asker: Forwarded) -> asks.Chunk:
        clock = self._world.clock
        deadline = clock() + asker.wait
        while True:
            chunk = await self._read(request, asker)
            if chunk.data or chunk.ended or chunk.truncated or clock() >= deadline:
                return chunk
            await asyncio.sleep(
                min(max(_POLL, self._under_way.total() / _POLLS_PER_SECOND), deadline - clock())
            )

    async def _read(self, request: asks.ReadLog | asks.ReadFile, asker: Forwarded) -> asks.Chunk:
        """Whether its writers are dead is noted before the read, so that their last words are in it."""
        if isinstance(request, asks.ReadFile):
            alloc = self._alloc(request, asker)
            dead, read = alloc.exited, partial(files.read, self._folder(alloc), request)
        elif request.alloc in self._agent.workload.allocs or asker.exited:
            alloc = self._alloc(request, asker)
            logs = next(task.logs for task in alloc.group.tasks if task.name == request.task)
            if logs.disabled:
                raise Refused(f'task "{request.task}" keeps no logs; remove `disabled` from its `logs` block')
            dead = alloc.tasks[request.task].phase == "dead"
            read = partial(read_log, self._folder(alloc), request, logs.max_file_size * MB)
        else:
            return asks.Chunk(request.alloc, b"", max(request.offset, 0), caught_up=True)
        chunk = await self._on_disk(read)
        return replace(chunk, ended=dead and chunk.caught_up and not chunk.truncated)

    async def _on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        async with self._turns:
            await self._room_to_send()
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def _room_to_send(self) -> None:
        while self._backlog() > _MAX_BACKLOG:
            await asyncio.sleep(0.005)

    async def _apply_meta(self, request: asks.ApplyNodeMeta, asker: Forwarded) -> asks.NodeMeta:
        if (key := (asker.token, asker.request)) not in self._changes:
            self._agent.change_meta(request.changes)
            self._changes = dict.fromkeys([*self._changes, key][-_KEPT_CHANGES:])
            log.info("meta changed", actor=asker.actor, keys=",".join(request.changes))
        await self._agent.saved()
        return self._meta()

    def _meta(self) -> asks.NodeMeta:
        world, now = self._world, self._agent.fingerprint
        return asks.NodeMeta(
            world.name, now.meta, self._agent.dynamic_meta, world.fingerprint.meta, now.revision
        )

    def _alloc(self, request: asks.OfAlloc, asker: Forwarded) -> AllocRun:
        if alloc := self._agent.workload.allocs.get(request.alloc):
            return alloc
        name, alloc_id = self._world.name, request.alloc[:8]
        if asker.exited:
            raise NotFound(f"{name} no longer has the logs and files of alloc {alloc_id}, or never ran it")
        raise Refused(f"{name} has yet to receive alloc {alloc_id}; try again once it runs")

    def _folder(self, alloc: AllocRun) -> AllocFolder:
        return AllocFolder(self._allocs / alloc.assignment.id, alloc.tasks.keys())
