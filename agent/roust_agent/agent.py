"""The agent's loop: hear, step, save, and only then act and report."""

import asyncio

import msgspec
import structlog

from roust_agent.core.meta import Dynamic
from roust_agent.core.node import NodeMachine, Step, Unwelcome
from roust_agent.core.workload import Workload
from roust_agent.keeper.messages import Exited, News
from roust_agent.world import World
from roust_protocol import subjects
from roust_protocol.bus import Envelope
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Forwarded, FromNode, Renewed, Restarting, ToNode

log = structlog.get_logger()

_decode = msgspec.msgpack.Decoder(ToNode).decode


class Agent:
    def __init__(self, world: World) -> None:
        self._world = world
        self._machine = NodeMachine(
            world.fingerprint, *world.journal.load(), world.timings, world.boot, world.clock()
        )
        self._stirred = asyncio.Event()
        self._tasks = asyncio.TaskGroup()
        self._last_complaint = ""
        self._heard_at = world.clock()
        self._saved_revision = self.fingerprint.revision
        self._just_saved = asyncio.Event()

    @property
    def workload(self) -> Workload:
        return self._machine.workload

    @property
    def fingerprint(self) -> Fingerprint:
        return self._machine.fingerprint

    @property
    def dynamic_meta(self) -> Dynamic:
        return self._machine.dynamic_meta

    def change_meta(self, changes: Dynamic) -> None:
        """Raises Refused."""
        self._machine.change_meta(changes, self._world.clock())
        self._stirred.set()

    async def saved(self) -> None:
        """Returns once the meta is on disk."""
        while self._saved_revision < self.fingerprint.revision:
            self._just_saved.clear()
            await self._just_saved.wait()

    async def run(self) -> None:
        """Cancelling it leaves the tasks running, and asks the leader to wait for the next agent."""
        world = self._world
        async with self._tasks:
            self._tasks.create_task(world.host.run(self._on_news), name="keeper")
            self._tasks.create_task(self._clean_up(), name="clean-up")
            self._tasks.create_task(self._seek_leader(), name="seek leader")
            unsubscribe = await world.bus.subscribe(subjects.to_node(world.name), self._on_message)
            try:
                await self._loop()
            finally:
                await unsubscribe()
                await self._send(Restarting(world.fingerprint.id))

    async def _loop(self) -> None:
        world, machine = self._world, self._machine
        interruptions = world.bus.interruptions
        while True:
            if world.bus.connected and interruptions != world.bus.interruptions:
                interruptions = world.bus.interruptions
                machine.reconnected(world.clock())
            self._stirred.clear()
            step = machine.step(world.clock())
            await self._save(step)
            for effect in step.effects:
                world.host.carry_out(effect)
            for message in step.messages:
                await self._send(message)

            longest = world.timings.heartbeat if world.bus.connected else world.timings.bus_retry
            patience = min(machine.next_time() - world.clock(), longest)
            timer = asyncio.get_running_loop().call_later(patience, self._stirred.set)
            await self._stirred.wait()
            timer.cancel()

    async def _save(self, step: Step) -> None:
        """A node that cannot remember does nothing new. It falls silent, and its work is moved."""
        while step.memory is not None:
            try:
                self._world.journal.save(step.memory, step.allocs)
                self._saved_revision = step.memory.revision
                self._just_saved.set()
                return
            except OSError as error:
                self._complain(f"cannot write the agent's journal: {error}")
                await asyncio.sleep(self._world.timings.heartbeat)

    async def _seek_leader(self) -> None:
        """Our server may be cut off from the others. We leave it in time to be heard through another."""
        world = self._world
        patience = max(world.timings.node_silence / 2, 1.5 * world.timings.heartbeat)
        while True:
            await asyncio.sleep(self._heard_at + patience - world.clock())
            if world.clock() >= self._heard_at + patience:
                self._heard_at = world.clock()
                await world.bus.move_on()

    async def _clean_up(self) -> None:
        world = self._world
        while True:
            await asyncio.sleep(world.timings.node_silence)
            self._machine.forget_finished(world.host.disk_is_full(), world.clock())

    def _on_news(self, news: News) -> None:
        if isinstance(news, Exited):
            run = news.run
            log.info(f"task {news.how}", alloc=run.alloc, task=run.task, code=news.code, error=news.error)
        self._machine.workload.hear(news, self._world.clock())
        self._stirred.set()

    async def _on_message(self, envelope: Envelope) -> None:
        self._heard_at = self._world.clock()
        try:
            match message := _decode(envelope.data):
                case Forwarded():
                    if self._world.answer and message.node_id == self.fingerprint.id:
                        self._tasks.create_task(self._world.answer(message, envelope.reply))
                case Renewed():
                    self._world.on_renewed(message.jwt)
                case _:
                    self._stirred.set()
                    self._machine.hear(message, self._world.clock())
        except msgspec.DecodeError as error:
            self._complain(
                f"cannot read the leader's message ({error}); is this agent older than the servers?"
            )
        except Unwelcome as error:
            self._complain(str(error))

    async def _send(self, message: FromNode) -> None:
        await self._world.bus.publish(subjects.from_node(self._world.name), msgspec.msgpack.encode(message))

    def _complain(self, complaint: str) -> None:
        if complaint != self._last_complaint:
            self._last_complaint = complaint
            log.error(complaint)
