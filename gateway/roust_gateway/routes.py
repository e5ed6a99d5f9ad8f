"""Declaring endpoints. A handler returns JSON data or a response, and raises RoustError for the rest."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from starlette.websockets import WebSocket

from roust_gateway.call import Call

Handler = Callable[[Call], Awaitable[object]]
SocketHandler = Callable[[Call, WebSocket], Awaitable[None]]

H = TypeVar("H", bound=Handler)
S = TypeVar("S", bound=SocketHandler)


class Endpoint(NamedTuple):
    path: str
    methods: tuple[str, ...]
    handler: Handler


class Routes:
    """Paths are tried in the order in which they are declared."""

    def __init__(self) -> None:
        self.endpoints: list[Endpoint] = []
        self.sockets: dict[str, SocketHandler] = {}

    def get(self, path: str) -> Callable[[H], H]:
        return self._adding(path, "GET")

    def put(self, path: str) -> Callable[[H], H]:
        return self._adding(path, "PUT", "POST")

    def delete(self, path: str) -> Callable[[H], H]:
        return self._adding(path, "DELETE")

    def websocket(self, path: str) -> Callable[[S], S]:
        """The handler gets a socket that is accepted, and whose token has been read."""

        def add(handler: S) -> S:
            self.sockets[path] = handler
            return handler

        return add

    def _adding(self, path: str, *methods: str) -> Callable[[H], H]:
        def add(handler: H) -> H:
            self.endpoints.append(Endpoint(path, methods, handler))
            return handler

        return add
