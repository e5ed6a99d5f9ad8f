"""The event stream: a line of JSON for each index at which something changed."""

from itertools import groupby
from typing import get_args

import msgspec

from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.allocs import alloc_stub
from roust_gateway.shapes.common import Json
from roust_gateway.shapes.deployments import deployment
from roust_gateway.shapes.evaluations import evaluation_rows
from roust_gateway.shapes.jobs import whole_job
from roust_gateway.shapes.nodes import whole_node
from roust_gateway.streams import Chunks, Stream
from roust_protocol.errors import quoted
from roust_protocol.queries import EventTopic, ReadEvents
from roust_protocol.views import ClusterEvent, EventPage

routes = Routes()

_HEARTBEAT = 10.0
_TOPICS: tuple[EventTopic, ...] = get_args(EventTopic)


@routes.get("/v1/event/stream")
async def stream(call: Call) -> object:
    query = ReadEvents(call.namespace, _topics(call), max(call.number("index") - 1, 0))
    return await Stream.begin(_lines(call, query))


async def _lines(call: Call, query: ReadEvents) -> Chunks:
    page = await call.ask(query, EventPage)
    yield b"{}\n"
    while True:
        for index, events in groupby(page.events, lambda event: event.index):
            yield msgspec.json.encode({"Index": index, "Events": list(map(_shape, events))}) + b"\n"
        query = msgspec.structs.replace(query, after=page.through)
        page, _ = await call.client.call(query, EventPage, after=query.after, wait=_HEARTBEAT)
        if page.missed:
            raise HttpError(410, "the reader has fallen behind the events that are kept")
        if not page.events:
            yield b"{}\n"


def _topics(call: Call) -> dict[EventTopic, tuple[str, ...]]:
    """As in Nomad, a topic that is not known has no events."""
    topics: dict[EventTopic, tuple[str, ...]] = {}
    for given in call.http.query_params.getlist("topic") or ["*"]:
        name, _, key = given.partition(":")
        if ":" in key:
            raise HttpError(400, f"Invalid topic query {quoted(given)}: write TOPIC or TOPIC:KEY")
        if name == "*" and key in ("", "*"):
            return {}
        for topic in (topic for topic in _TOPICS if name in ("*", topic)):
            topics[topic] = (*topics.get(topic, ()), key or "*")
    return topics or {"Job": ()}


def _shape(event: ClusterEvent) -> Json:
    subject = (
        (event.job and whole_job(event.job.view, event.job.version))
        or (event.alloc and alloc_stub(event.alloc, None))
        or (event.evaluation and evaluation_rows(event.evaluation)[0])
        or (event.node and whole_node(event.node))
        or (event.rollout and deployment(event.rollout))
    )
    return {
        "Topic": event.topic,
        "Type": event.type,
        "Key": event.key,
        "Namespace": event.namespace,
        "FilterKeys": event.other_keys or None,
        "Index": event.index,
        "Payload": {event.topic: subject},
    }
