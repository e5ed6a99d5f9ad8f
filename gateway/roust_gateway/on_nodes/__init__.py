"""The endpoints that nodes answer."""

from roust_gateway.on_nodes import exec, files, meta, usage
from roust_gateway.routes import Routes

routes = Routes()
routes.endpoints = [*files.routes.endpoints, *usage.routes.endpoints, *meta.routes.endpoints]
routes.sockets = exec.routes.sockets
