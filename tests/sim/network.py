"""The bus, with loss, delay, duplication and partitions."""

import asyncio
import contextlib
from dataclasses import dataclass
from itertools import count

from roust_protocol import subjects
from roust_protocol.bus import Envelope, NoAnswer, NoResponders

NOTICE_TIME = 3.0  # how long a connection takes to find that its pings go unanswered


@dataclass
class Weather:
    loss: float = 0.0
    duplication: float = 0.0
    lateness: float = 0.0  # the chance that a message is held up, and so overtaken
    longest_delay: float = 3.0


class Network:
    def __init__(self, loop, rng):
        self.loop = loop
        self.rng = rng
        self.weather = Weather()
        self.deaf = set()  # names of hosts that receive nothing
        self.mute = set()  # and of those whose messages go nowhere
        self.on_send = lambda link, subject, data: None
        self.on_trouble = lambda name: None
        self.on_pong = lambda process, answer: None
        self.links = {}
        self._subscribers = {}
        self._replies = count()

    def link(self, process, credential=None):
        self.links[process.name] = Link(self, process, credential)
        return self.links[process.name]

    def cut(self, name):
        self.deaf.add(name)
        self.mute.add(name)
        self.loop.outside(NOTICE_TIME, self._notice_cut, name)

    def mend(self, name):
        was_cut = name in self.deaf and name in self.mute
        self.deaf.discard(name)
        self.mute.discard(name)
        if was_cut and (link := self.links.get(name)) and not link.connected:
            link.connected = True
            link.interruptions += 1

    def delays(self):
        """When each copy of one message arrives: none, if it is lost."""
        weather, random = self.weather, self.rng.random
        if weather.loss and random() < weather.loss:
            return []
        copies = 2 if weather.duplication and random() < weather.duplication else 1
        late = weather.lateness
        return [
            random() * weather.longest_delay if late and random() < late else 0.001 for _ in range(copies)
        ]

    def send(self, sender, subject, data, reply):
        """Returns whether anybody may be listening."""
        self.on_send(sender, subject, data)
        name = sender.process.name
        if name in self.mute:
            self.on_trouble(name)
            return True
        wildcard = subject.rpartition(".")[0] + ".*"
        listeners = [*self._subscribers.get(subject, ()), *self._subscribers.get(wildcard, ())]
        listeners = [(link, handler) for link, handler in listeners if link.process.alive and link.connected]
        for link, handler in listeners:
            delays = self.delays()
            if delays[:1] != [0.001]:
                self.on_trouble(name)
            for delay in delays:
                link.process.later(delay, link.receive, handler, Envelope(subject, data, reply))
        return bool(listeners)

    def _notice_cut(self, name):
        if name in self.deaf and name in self.mute and (link := self.links.get(name)) and link.connected:
            link.connected = False
            link.interruptions += 1

    @contextlib.contextmanager
    def subscription(self, subject, link, handler):
        self._subscribers.setdefault(subject, []).append((link, handler))
        try:
            yield
        finally:
            self._subscribers[subject].remove((link, handler))
            if not self._subscribers[subject]:
                del self._subscribers[subject]

    def new_reply_subject(self, name):
        return f"roust.inbox.client.{name}.r{next(self._replies)}"


class Link:
    """One process's connection: a `Bus`."""

    def __init__(self, network, process, credential):
        self.process = process
        self.credential = credential
        self.connected = not (process.name in network.deaf and process.name in network.mute)
        self.interruptions = 0
        self._network = network

    async def move_on(self):
        """All of the bus is one place here."""

    async def publish(self, subject, data, reply=""):
        if self.process.reach("send") and self.connected:
            self._network.send(self, subject, data, reply)

    async def subscribe(self, subject, handler):
        stack = contextlib.AsyncExitStack()
        stack.enter_context(self._network.subscription(subject, self, handler))
        return stack.aclose

    async def request(self, subject, data, timeout):
        network, answer = self._network, self._network.loop.create_future()
        if not self.connected or not self.process.alive:
            raise NoAnswer

        def settle(result):
            if not answer.done():
                answer.set_result(result)

        async def on_answer(envelope):
            settle(envelope.data)

        reply, asked_at = network.new_reply_subject(self.process.name), network.loop.now
        with network.subscription(reply, self, on_answer):
            heard = network.send(self, subject, data, reply)
            timer = network.loop.call_later(
                timeout if heard else 0.001, settle, NoAnswer if heard else NoResponders
            )
            result = await answer
            timer.cancel()
        if not isinstance(result, bytes):
            raise result
        if subject == subjects.PING and result and network.loop.now - asked_at <= timeout:
            network.on_pong(self.process, result)
        return result

    def receive(self, handler, envelope):
        if self.process.name not in self._network.deaf:
            with contextlib.suppress(StopIteration):
                handler(envelope).send(None)  # nothing here suspends, so no task is needed
                raise asyncio.InvalidStateError("a handler suspended")
