"""Commands that run inside a task. Each has a connection of its own, and dies when that closes."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count

from msgspec import DecodeError, msgpack

from roust_agent.keeper.launcher import Launcher
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import LONGEST_ENTER, Enter, Exited, RunId, Start, Started, to_line
from roust_agent.keeper.run import Run


class Guests:
    def __init__(
        self, loop: Loop, listener: socket.socket, launcher: Launcher, find: Callable[[RunId], Run | None]
    ) -> None:
        self._loop = loop
        self._listener = listener
        self._launcher = launcher
        self._find = find
        self._serials = count(1)
        self._runs: dict[socket.socket, Run] = {}
        self._visits: dict[Run, tuple[Run, socket.socket]] = {}  # each guest's host and connection
        loop.watch(listener.fileno(), self._accept)

    def on_gone(self, guest: Run) -> None:
        host, peer = self._visits.pop(guest)
        host.guests.remove(guest)
        self._launcher.forget(guest.launch.run)
        _tell(peer, guest.finish())

    def _accept(self) -> None:
        with suppress(OSError):  # even a lack of descriptors must not end the keeper
            peer = self._listener.accept()[0]
            peer.setblocking(False)
            self._loop.watch(peer.fileno(), partial(self._receive, peer))

    def _receive(self, peer: socket.socket) -> None:
        try:
            data, stdio, _, _ = socket.recv_fds(peer, LONGEST_ENTER, 3)
        except BlockingIOError:
            return
        except OSError:
            data, stdio = b"", []
        try:
            self._enter(peer, msgpack.decode(data, type=Enter), stdio)
        except (DecodeError, UnicodeDecodeError):  # as when it is the end of the connection
            self._hang_up(peer)
        finally:
            for fd in stdio:
                os.close(fd)

    def _enter(self, peer: socket.socket, enter: Enter, stdio: list[int]) -> None:
        run_id = RunId(enter.run.alloc, enter.run.task, -next(self._serials))
        try:
            if (host := self._find(enter.run)) is None or host.has_exited:
                raise ValueError("the task is not running")
            if len(stdio) < 3:
                raise OSError("the keeper has too many open files")
            env, cwd, cores = host.surroundings
            env |= {"TERM": enter.term} if enter.term else {}
            start = Start(run_id, enter.argv, env, cwd, None, cores)
            guest = self._launcher.launch(start, partial(_tell, peer), host.launch.cgroup, stdio)
        except (OSError, ValueError) as error:
            self._launcher.forget(run_id)
            _tell(peer, Exited(run_id, time.time(), "unstartable", error=str(error)))
            return
        host.guests.add(guest)
        self._runs[peer], self._visits[guest] = guest, (host, peer)

    def _hang_up(self, peer: socket.socket) -> None:
        self._loop.unwatch(peer.fileno())
        peer.close()
        if guest := self._runs.pop(peer, None):
            guest.kill()


def _tell(peer: socket.socket, news: Started | Exited) -> None:
    with suppress(OSError):  # nobody is listening any more
        peer.send(to_line(news), socket.MSG_NOSIGNAL)
