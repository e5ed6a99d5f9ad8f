"""Paths of Nomad's that roust lacks, and that would otherwise be read as the id of a job."""

from starlette.websockets import WebSocket

from roust_gateway.call import Call
from roust_gateway.errors import unsupported
from roust_gateway.routes import Routes

routes = Routes()


@routes.put("/v1/job/{job:path}/stable")
@routes.put("/v1/job/{job:path}/versions/{tag}/tag")
@routes.delete("/v1/job/{job:path}/versions/{tag}/tag")
@routes.get("/v1/job/{job:path}/services")
@routes.get("/v1/job/{job:path}/actions")
async def refuse(call: Call) -> object:
    raise unsupported(call.http)


@routes.websocket("/v1/job/{job:path}/action")
async def refuse_socket(call: Call, _: WebSocket) -> None:
    raise unsupported(call.http)
