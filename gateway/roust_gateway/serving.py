"""What happens around every handler: the token, the reply's headers, and errors."""

import asyncio
from contextlib import suppress

import msgspec
import structlog
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from roust import Client
from roust_gateway.call import Call, flag_of
from roust_gateway.clients import Clients
from roust_gateway.errors import HttpError, error_response, explained
from roust_gateway.routes import Handler, SocketHandler
from roust_gateway.sharing import SharedWaits
from roust_gateway.streams import Stream
from roust_protocol.errors import RoustError

log = structlog.get_logger()

_HANDSHAKE_PATIENCE = 10.0
_POLICY_VIOLATION, _LONGEST_REASON = 1008, 123  # of a WebSocket's closing frame


class Served:
    """Starlette takes anything but a function for an ASGI application."""

    def __init__(self, handler: Handler, clients: Clients, waits: SharedWaits | None) -> None:
        self._handler, self._clients, self._waits = handler, clients, waits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        token, response = _token_of(request), None
        try:
            async with self._clients.of(token) as client:
                if self._waits and self._waits.is_a_wait(request):
                    response = await self._waits.share(request, token, lambda: self._respond(request, client))
                else:
                    response = await self._respond(request, client)
                await response(scope, receive, send)
        except ClientDisconnect:
            pass
        except RoustError as error:
            if isinstance(response, Stream):
                log.info("a stream was cut", path=scope["path"], because=str(error))
            else:
                await error_response(error)(scope, receive, send)

    async def _respond(self, request: Request, client: Client) -> Response:
        call = Call(request, client)
        try:
            result = await self._handler(call)
        except RoustError as error:
            result = error_response(error)
        response = result if isinstance(result, Response) else _as_json(result, request)
        if call.index is not None:
            response.raw_headers += [(b"X-Nomad-Index", b"%d" % call.index), *_FROM_THE_LEADER]
        if call.next_token:
            response.raw_headers.append((b"X-Nomad-NextToken", call.next_token.encode()))
        return response


_FROM_THE_LEADER = [(b"X-Nomad-KnownLeader", b"true"), (b"X-Nomad-LastContact", b"0")]


def _as_json(value: object, request: Request) -> Response:
    data = msgspec.json.encode(value)
    if request.query_params.get("pretty") not in (None, "0", "false"):
        data = msgspec.json.format(data, indent=4) + b"\n"
    return Response(data, media_type="application/json")


class _Handshake(msgspec.Struct):
    auth_token: str = ""


class ServedSocket:
    def __init__(self, handler: SocketHandler, clients: Clients) -> None:
        self._handler, self._clients = handler, clients

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        socket = WebSocket(scope, receive, send)
        with suppress(WebSocketDisconnect):
            await socket.accept()  # Nomad's clients look for a refusal in the closing frame
            try:
                async with self._clients.of(await self._token(socket)) as client:
                    await self._handler(Call(socket, client), socket)
            except RoustError as error:
                await self._refuse(socket, error)

    async def _token(self, socket: WebSocket) -> str:
        """A browser can set no header on a socket, so it sends the token as its first message."""
        if not flag_of(socket, "ws_handshake"):
            return _token_of(socket)
        try:
            async with asyncio.timeout(_HANDSHAKE_PATIENCE):
                message = await socket.receive()
            data = message.get("text") or message.get("bytes") or b""
            return msgspec.json.decode(data, type=_Handshake).auth_token
        except (TimeoutError, msgspec.DecodeError, RecursionError):
            raise HttpError(400, 'the first message must be {"version": 1, "auth_token": TOKEN}') from None

    async def _refuse(self, socket: WebSocket, error: RoustError) -> None:
        if socket.application_state == socket.client_state == WebSocketState.CONNECTED:
            reason = explained(error)[1].encode(errors="replace")[:_LONGEST_REASON]
            await socket.close(_POLICY_VIOLATION, reason.decode(errors="ignore"))


def _token_of(http: HTTPConnection) -> str:
    scheme, _, bearer = http.headers.get("authorization", "").partition(" ")
    return http.headers.get("x-nomad-token") or (bearer if scheme.lower() == "bearer" else "")
