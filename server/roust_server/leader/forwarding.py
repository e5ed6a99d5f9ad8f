"""Passing an authorised request on to a node. It answers the client itself, not through the leader."""

from msgspec import Raw
from msgspec.msgpack import encode
from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.errors import Refused
from roust_protocol.model.members import Token
from roust_protocol.node_messages import Forwarded
from roust_protocol.node_requests import NodeRequest, OfNode, OpenExec, ReadLog
from roust_protocol.requests import Request
from roust_server.leader.outgoing import Outgoing
from roust_server.state.lookup import find_alloc, find_node, find_task
from roust_server.state.state import State


def forward(state: State, request: Request, asker: Token, reply: str) -> Outgoing:
    """The node gets the alloc's whole id and the task's name, however the client named them."""
    body, exited = request.body, False
    assert isinstance(body, NodeRequest)
    if isinstance(body, OfNode):
        name = where = find_node(state, body.node).name
    else:
        alloc = find_alloc(state, body.namespace, body.alloc)
        name, where, exited = (
            alloc.node,
            f"{alloc.name} is on {alloc.node}, which",
            alloc.exited_at is not None,
        )
        body = replace(body, alloc=alloc.id)
        if isinstance(body, ReadLog | OpenExec):
            body = replace(body, task=find_task(state, alloc, body.task))
    node = state.nodes.get(name)
    if node is None or node.status == "down":
        raise Refused(f"{where} is down")
    message = Forwarded(
        node.fingerprint.id, Raw(encode(body)), request.id, asker.id, asker.name, request.wait, exited
    )
    return Outgoing(subjects.to_node(name), message, reply)
