"""How a request names an alloc and its task."""

from collections.abc import Iterator
from contextlib import contextmanager

from roust import Client
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_protocol.errors import NotFound


async def alloc_of(call: Call) -> tuple[Client, str]:
    """A client in the alloc's namespace, and its id."""
    alloc = call.part("id")
    return call.client.in_namespace(await call.namespace_of(alloc)), alloc


def task_of(call: Call) -> str:
    if not call.text("task"):
        raise HttpError(400, "must provide task name, as ?task=NAME")
    return call.text("task")


@contextmanager
def unknown_task_is_a_bad_request() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        if ' has no task "' in str(error):
            raise HttpError(400, f"unknown task name: {error}") from None
        raise
