"""Holders of credentials who say more than the client or an agent would, and what the log makes of it."""

import msgspec

from roust import Client
from roust.transport import Transport
from roust_protocol import subjects
from roust_protocol.credentials import Credential
from roust_protocol.node_messages import ToNode
from roust_server.events import Commanded
from roust_server.log.frames import FrameReader, Position
from tests.cluster.harness import until


class Holder(Transport):
    """Of a token."""

    request_id = None  # for all of its requests, if a test sets it

    @classmethod
    async def of(cls, cluster, *grants, name="", ttl=None):
        token = await cluster.client.create_token(name, *grants, ttl=ttl)
        return await cls.using(cluster, Credential.from_token(token.secret))

    @classmethod
    async def using(cls, cluster, credential):
        return cls(await cluster.connect(credential), patience=20)

    @property
    def client(self):
        return Client(self)

    def new_request_id(self):
        return self.request_id or super().new_request_id()

    async def ask(self, body):
        return (await self.call(body, object))[0]


class Impostor:
    """Holds a node's credential, and keeps all that is sent to that node."""

    def __init__(self, bus):
        self.bus = bus
        self.received = []

    @classmethod
    async def using(cls, cluster, credential):
        self = cls(await cluster.connect(credential))
        await self.bus.subscribe(subjects.to_node(credential.name), self._keep)
        return self

    async def say(self, message):
        await self.bus.publish(subjects.from_node(self.bus.credential.name), msgspec.msgpack.encode(message))

    async def hears(self, kind):
        return (await until(lambda: self.heard(kind)))[-1]

    def heard(self, kind):
        messages = (msgspec.msgpack.decode(data, type=ToNode) for data in self.received)
        return [message for message in messages if isinstance(message, kind)]

    async def _keep(self, envelope):
        self.received.append(envelope.data)


async def logged_commands(cluster):
    await cluster.client.cluster()  # a read waits for all before it to be in the log
    store, reader, events = await cluster.store(), FrameReader(Position()), []
    while frames := await store.read(reader.position.sequence, 64):
        events += (decision.event for frame in frames for decision in reader.take(frame))
        if len(frames) < 64:
            break
    return [event for event in events if isinstance(event, Commanded)]
