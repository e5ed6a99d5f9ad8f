"""The endpoints that nodes answer."""

from roust_gateway.routes import Routes

routes = Routes()
