"""Reading, draining and purging nodes."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta

from roust_gateway.bodies import Body, decoded
from roust_gateway.call import Call
from roust_gateway.listings import Rows, listing
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json
from roust_gateway.shapes.nodes import node_stub, whole_node
from roust_gateway.shapes.resources import node_resources
from roust_protocol import commands
from roust_protocol.model.records import Labels, Node
from roust_protocol.queries import GetNode, PageNodes
from roust_protocol.views import NodeView, Page

routes = Routes()


class _Drain(Body):
    drain_spec: dict[str, Any] | None = None
    mark_eligible: bool = False
    meta: Labels = {}


class _DrainSpec(Body):
    deadline: Annotated[int, Meta(le=2**31 * 10**9)] = 0  # nanoseconds; 0 is none, and less is at once
    ignore_system_jobs: bool = False


class _Eligibility(Body):
    eligibility: Literal["eligible", "ineligible"]


@routes.get("/v1/nodes")
async def node_stubs(call: Call, is_wanted: Callable[[Node], bool] = lambda _: True) -> object:
    with_resources, with_os = call.flag("resources"), call.flag("os")

    def stub(node: Node) -> Json:
        os = {"Attributes": {"os.name": node.fingerprint.attributes.get("os.name", "")}} if with_os else {}
        return node_stub(node) | os | (node_resources(node.fingerprint) if with_resources else {})

    def shape(page: Page[Node]) -> Rows:
        return [[stub(node)] if is_wanted(node) else [] for node in page.rows]

    return await listing(call, PageNodes(), Page[Node], shape, whole_node)


@routes.get("/v1/node/{id}")
async def read(call: Call) -> object:
    return whole_node((await call.watch(GetNode(call.part("id")), NodeView)).node)


@routes.put("/v1/node/{id}/drain")
async def drain(call: Call) -> object:
    body, node = await call.body(_Drain), call.part("id")
    if body.drain_spec is None:
        return await _act(call, commands.CancelDrain(node, not body.mark_eligible, body.meta))
    spec = decoded(_DrainSpec, body.drain_spec)
    deadline = spec.deadline / 1e9 if spec.deadline > 0 else None
    return await _act(
        call, commands.DrainNode(node, deadline, spec.deadline < 0, body.meta, spec.ignore_system_jobs)
    )


@routes.put("/v1/node/{id}/eligibility")
async def set_eligibility(call: Call) -> object:
    body = await call.body(_Eligibility)
    return await _act(call, commands.SetEligibility(call.part("id"), body.eligibility == "eligible"))


@routes.put("/v1/node/{id}/purge")
async def purge(call: Call) -> object:
    return await _act(call, commands.PurgeNode(call.part("id")))


async def _act(call: Call, command: commands.Command) -> object:
    await call.command(command)
    return {"EvalIDs": None, "EvalCreateIndex": 0, "NodeModifyIndex": call.index, "Index": call.index}
