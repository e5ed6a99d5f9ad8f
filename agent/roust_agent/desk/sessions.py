"""The node's exec sessions: whose each is, and how long it outlives its client's silence."""

import asyncio
import secrets
from dataclasses import dataclass
from pathlib import Path

import structlog

from roust_agent.desk.session import Session
from roust_agent.keeper.messages import RunId
from roust_protocol import node_requests as asks
from roust_protocol.errors import NotFound, Refused
from roust_protocol.node_messages import Forwarded

log = structlog.get_logger()

MAX_SESSIONS = 64
_LOGGED_COMMAND = 1000  # characters


@dataclass
class _Booking:
    opener: Forwarded
    request: asks.OpenExec
    run: RunId
    lapse: asyncio.TimerHandle
    session: Session | None = None


class Sessions:
    def __init__(self, keeper: Path, lease: float) -> None:
        self._keeper = keeper
        self._lease = lease
        self._bookings: dict[str, _Booking] = {}

    def open(self, request: asks.OpenExec, run: RunId, asker: Forwarded) -> asks.ExecOpened:
        for name, booking in self._bookings.items():
            if (booking.opener.token, booking.opener.request) == (asker.token, asker.request):
                return asks.ExecOpened(booking.run.alloc, name, self._lease)
        if sum(len(word.encode()) + 1 for word in request.command) > asks.MAX_COMMAND:
            raise Refused(f"the command is over {asks.MAX_COMMAND:,} bytes; give a script on its stdin")
        if len(self._bookings) >= MAX_SESSIONS:
            raise Refused(f"the node has {MAX_SESSIONS} exec sessions, which is its limit; end one of them")
        name = secrets.token_hex(12)
        self._bookings[name] = _Booking(asker, request, run, self._lapse(name))
        return asks.ExecOpened(run.alloc, name, self._lease)

    async def answer(self, request: asks.OfSession, asker: Forwarded) -> object:
        name, booking = request.session, self._bookings.get(request.session)
        if booking is None or (booking.opener.token, booking.run.alloc) != (asker.token, request.alloc):
            raise NotFound(
                "exec session not found; it ends when its agent stops,"
                f" or when its client is unheard for {self._lease:g}s"
            )
        if isinstance(request, asks.CloseExec):
            self._end(name, "closed by its client")
            return None
        booking.lapse.cancel()
        booking.lapse = self._lapse(name)
        session = booking.session or self._start(name, booking)
        match request:
            case asks.ReadExec():
                try:
                    return await session.read(request.offset, asker.wait)
                except asyncio.CancelledError:  # the client need not wait for an answer that will never come
                    raise NotFound("the exec session has ended, since its node's agent is stopping") from None
            case asks.WriteExec():
                return await session.write(request, asker.wait)
            case asks.ResizeExec():
                session.resize(request)
            case _:
                await session.started(self._lease)
        return None

    def _start(self, name: str, booking: _Booking) -> Session:
        run, command = booking.run, ascii(list(booking.request.command))[:_LOGGED_COMMAND]
        log.info(
            "exec", session=name, actor=booking.opener.actor, alloc=run.alloc, task=run.task, command=command
        )
        try:
            booking.session = Session(self._keeper, run, booking.request)
        except OSError as error:
            self._end(name, "not started")
            raise Refused(f"the node cannot hand the command to its keeper: {error}") from None
        return booking.session

    def _lapse(self, name: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._lease, self._end, name, "its client went away")

    def _end(self, name: str, why: str) -> None:
        booking = self._bookings.pop(name)
        booking.lapse.cancel()
        if session := booking.session:
            code = session.exit and session.exit.code
            log.info("exec ended", session=name, actor=booking.opener.actor, code=code, why=why)
            session.close()
