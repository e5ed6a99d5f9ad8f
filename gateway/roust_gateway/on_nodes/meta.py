"""A node's meta, as the node itself has it."""

from roust_gateway.bodies import Body
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json
from roust_protocol.node_requests import NodeMeta

routes = Routes()


class _Change(Body, rename={"node_id": "NodeID", "meta": "Meta"}):
    node_id: str = ""
    meta: dict[str, str | None] = {}


@routes.get("/v1/client/metadata")
async def read(call: Call) -> object:
    return _shape(await call.client.node_meta(node_of(call)))


@routes.put("/v1/client/metadata")
async def apply(call: Call) -> object:
    change = await call.body(_Change)
    if not change.meta:
        raise HttpError(400, 'missing required Meta object, such as {"Meta": {"rack": "r1"}}')
    return _shape(await call.client.apply_node_meta(change.node_id or node_of(call), change.meta))


def node_of(call: Call) -> str:
    if not call.text("node_id"):
        raise HttpError(400, "No local Node and node_id not provided; a server is no node, so name one")
    return call.text("node_id")


def _shape(meta: NodeMeta) -> Json:
    return {"Meta": meta.effective, "Dynamic": meta.dynamic, "Static": meta.static}
