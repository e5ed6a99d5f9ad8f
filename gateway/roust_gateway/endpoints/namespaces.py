"""Namespaces."""

from typing import Any

from starlette.responses import Response

from roust_gateway.bodies import Body
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json, indexes
from roust_protocol.commands import ApplyNamespace, DeleteNamespace
from roust_protocol.errors import quoted
from roust_protocol.model.records import Labels, Namespace
from roust_protocol.queries import GetNamespace, ListNamespaces

routes = Routes()


class _Namespace(Body):
    name: str = ""
    description: str = ""
    meta: Labels = {}
    quota: str = ""
    capabilities: dict[str, Any] = {}
    node_pool_configuration: dict[str, Any] = {}
    vault_configuration: dict[str, Any] = {}
    consul_configuration: dict[str, Any] = {}

    @property
    def restrictions(self) -> list[str]:
        blocks = {
            "Quota": {"": self.quota},
            "Capabilities": self.capabilities,
            "NodePoolConfiguration": self.node_pool_configuration,
            "VaultConfiguration": self.vault_configuration,
            "ConsulConfiguration": self.consul_configuration,
        }
        return [name for name, block in blocks.items() if any(block.values())]


@routes.get("/v1/namespaces")
async def list_namespaces(call: Call) -> object:
    namespaces = await call.watch(ListNamespaces(), list[Namespace])
    return [_shape(namespace) for namespace in namespaces if namespace.name.startswith(call.text("prefix"))]


@routes.get("/v1/namespace/{name}")
async def read(call: Call) -> object:
    return _shape(await call.watch(GetNamespace(call.part("name")), Namespace))


@routes.put("/v1/namespace")
@routes.put("/v1/namespace/{name}")
async def apply(call: Call) -> object:
    body = await call.body(_Namespace)
    name = call.part("name") if call.http.path_params else body.name
    if body.name not in ("", name):
        raise HttpError(400, f"Namespace name does not match request path: the body has {quoted(body.name)}")
    if restrictions := ", ".join(body.restrictions):
        raise HttpError(400, f"{restrictions} in a namespace is not supported; limit its tokens instead")
    await call.command(ApplyNamespace(name, body.description, body.meta))
    return Response()


@routes.delete("/v1/namespace/{name}")
async def delete(call: Call) -> object:
    await call.command(DeleteNamespace(call.part("name")))
    return Response()


def _shape(namespace: Namespace) -> Json:
    return {
        "Name": namespace.name,
        "Description": namespace.description,
        "Meta": namespace.meta or None,
        "Quota": "",
        "Capabilities": None,
        **indexes(namespace),
    }
