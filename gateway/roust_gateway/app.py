"""All the endpoints, as one ASGI application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from roust_gateway import errors, on_nodes
from roust_gateway.clients import Clients
from roust_gateway.endpoints import (
    allocs,
    cluster,
    deployments,
    evaluations,
    events,
    jobs,
    launches,
    namespaces,
    nodes,
    plans,
    pools,
    scheduling,
    search,
    submissions,
    unsupported,
)
from roust_gateway.errors import HttpError, error_response
from roust_gateway.serving import Served, ServedSocket
from roust_gateway.sharing import SharedWaits
from roust_gateway.turnstile import Turnstile
from roust_protocol.gateway_config import GatewayConfig

# A job's id may hold slashes, so the paths that end with one are tried last.
_SUBJECTS = (
    submissions,
    unsupported,
    plans,
    launches,
    pools,
    allocs,
    evaluations,
    deployments,
    jobs,
    nodes,
    namespaces,
    scheduling,
    search,
    cluster,
)
_BLOCKING = tuple(subject.routes for subject in _SUBJECTS)
_STREAMING = (events.routes, on_nodes.routes)  # their `index` asks for no wait


def application(config: GatewayConfig, clients: Clients) -> ASGIApp:
    turnstile = Turnstile()
    waits, routes = SharedWaits(turnstile), list[BaseRoute]()
    for declared in (*_BLOCKING, *_STREAMING):
        for path, methods, handler in declared.endpoints:
            may_share = declared in _BLOCKING and "GET" in methods
            routes.append(
                Route(path, Served(handler, clients, waits if may_share else None), methods=methods)
            )
        routes += (WebSocketRoute(path, ServedSocket(h, clients)) for path, h in declared.sockets.items())
    app = Starlette(routes=routes, exception_handlers={404: _unknown_path, 405: _wrong_method})
    app.router.redirect_slashes = False
    app.state.config, app.state.turnstile = config, turnstile

    async def on_raw_path(scope: Scope, receive: Receive, send: Send) -> None:
        await app(scope | {"path": scope["raw_path"].decode("ascii")}, receive, send)  # type: ignore[operator]

    return on_raw_path


async def _unknown_path(request: Request, _: Exception) -> Response:
    return error_response(errors.unsupported(request))


async def _wrong_method(request: Request, _: Exception) -> Response:
    return error_response(HttpError(405, "Invalid method"))
