"""The keeper's end of a connection to an agent. It never waits for the agent."""

import socket
from collections.abc import Callable

from msgspec import DecodeError, json

from roust_agent.keeper.diagnostics import warn
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import Instruction, News, to_line

_BYTES_PER_TURN = 16_384  # a few dozen Starts, so that a burst of them holds up no logs or exits
_INSTRUCTION = json.Decoder[Instruction](Instruction)


class Connection:
    def __init__(
        self,
        loop: Loop,
        peer: socket.socket,
        on_instruction: Callable[[Instruction], None],
        on_closed: Callable[["Connection"], None],
    ) -> None:
        self._loop = loop
        self._peer = peer
        self._on_instruction = on_instruction
        self._on_closed = on_closed
        self._inbox = b""
        self._outbox = bytearray()
        peer.setblocking(False)
        loop.watch(peer.fileno(), self._receive)

    def send(self, news: News) -> None:
        self._outbox += to_line(news)

    def flush(self) -> None:
        if not self._outbox:
            return
        try:
            del self._outbox[: self._peer.send(self._outbox, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:  # the agent is dead, but its last instructions may be still unread
            self._outbox.clear()
        self._loop.watch_writable(self._peer.fileno(), bool(self._outbox))

    def _receive(self) -> None:
        try:
            data = self._peer.recv(_BYTES_PER_TURN)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._loop.unwatch(self._peer.fileno())
            self._peer.close()
            self._on_closed(self)
            return
        *lines, self._inbox = (self._inbox + data).split(b"\n")
        for line in lines:
            try:
                instruction = _INSTRUCTION.decode(line)
            except (DecodeError, UnicodeDecodeError) as error:
                warn("ignoring an instruction", error=error)
            else:
                self._on_instruction(instruction)
