"""How a request names an alloc and its task."""

from roust import Client
from roust_gateway.call import Call
from roust_gateway.errors import HttpError


async def alloc_of(call: Call) -> tuple[Client, str]:
    """A client in the alloc's namespace, and its id."""
    alloc = call.part("id")
    return call.client.in_namespace(await call.namespace_of(alloc)), alloc


def task_of(call: Call) -> str:
    if not call.text("task"):
        raise HttpError(400, "must provide task name, as ?task=NAME")
    return call.text("task")
