"""`alloc exec` over a WebSocket, whose messages are Nomad's JSON frames."""

import asyncio
from contextlib import suppress
from typing import Annotated

import msgspec
from starlette.websockets import WebSocket

from roust.exec_session import ExecSession
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.on_nodes.allocs import alloc_of, task_of
from roust_gateway.routes import Routes
from roust_protocol.node_requests import Terminal

routes = Routes()

_PROBE = 1.0

_Cells = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]


class _Stdin(msgspec.Struct):
    data: bytes | None = None
    close: bool = False


class _Size(msgspec.Struct):
    height: _Cells = 0
    width: _Cells = 0


class _Frame(msgspec.Struct):
    """An empty one is a heartbeat."""

    stdin: _Stdin | None = None
    tty_size: _Size | None = None


@routes.websocket("/v1/client/allocation/{id}/exec")
async def exec_in_task(call: Call, socket: WebSocket) -> None:
    task, command, terminal = task_of(call), _command(call), Terminal() if call.flag("tty") else None
    client, alloc = await alloc_of(call)
    async with client.open_exec(alloc, command, task=task, terminal=terminal) as session:
        ways = (
            asyncio.create_task(_pass_input(socket, session)),
            asyncio.create_task(_pass_output(session, socket)),
        )
        try:
            for ended in (await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)


async def _pass_output(session: ExecSession, socket: WebSocket) -> None:
    async for stream, data in session.output():
        await _send(socket, {stream: {"data": data}})
    await _send(socket, {"exited": True, "result": {"exit_code": await session.wait()}})
    await socket.close()


async def _pass_input(socket: WebSocket, session: ExecSession) -> None:
    is_open = True
    while (message := await socket.receive())["type"] == "websocket.receive":
        try:
            frame = msgspec.json.decode(message.get("text") or message.get("bytes") or b"", type=_Frame)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HttpError(400, f"a frame is wrong: {error}") from None
        if frame.tty_size:
            await session.resize(frame.tty_size.height, frame.tty_size.width)
        if frame.stdin and is_open:
            await _write(socket, session, frame.stdin.data or b"")
            if frame.stdin.close:
                is_open = False
                session.close_stdin()


async def _write(socket: WebSocket, session: ExecSession, data: bytes) -> None:
    """While the command takes no input we read none, so only sending shows that the client has gone."""
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE):
                return await session.write(data)
        data = b""
        await _send(socket, {})


async def _send(socket: WebSocket, frame: object) -> None:
    await socket.send_text(msgspec.json.encode(frame).decode())


def _command(call: Call) -> list[str]:
    with suppress(msgspec.DecodeError):
        if command := msgspec.json.decode(call.text("command"), type=list[str]):
            return command
    raise HttpError(400, 'command must be a JSON list of arguments, such as ["ls", "-l"]')
