"""The cluster itself."""

from roust_gateway.call import Call
from roust_gateway.routes import Routes

routes = Routes()


@routes.get("/v1/regions")
async def regions(call: Call) -> object:
    await call.client.own_token()
    return ["global"]
