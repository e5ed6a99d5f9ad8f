"""Nodes, with their drains."""

from roust_gateway.shapes.common import NO_TIME, Json, date, indexes, nanoseconds
from roust_gateway.shapes.resources import host_networks, node_resources
from roust_protocol.model.records import DrainNote, Node

_STATUSES = {"down": "down", "rejoining": "initializing"}  # the rest run their work, as ready ones do


def node_stub(node: Node) -> Json:
    fingerprint, drain = node.fingerprint, node.last_drain
    healthy = {"Detected": True, "Healthy": True, "HealthDescription": "Healthy"}
    since = {"UpdateTime": date(fingerprint.agent_started_at)}
    return {
        "ID": node.id,
        "Name": node.name,
        "Address": fingerprint.attributes.get("unique.network.ip-address", ""),
        "Datacenter": fingerprint.datacenter,
        "NodeClass": fingerprint.node_class,
        "NodePool": fingerprint.pool,
        "Version": fingerprint.attributes.get("roust.version", ""),
        "Status": _STATUSES.get(node.status, "ready"),
        "StatusDescription": "" if node.status == "ready" else f"{node.status}: {node.because}",
        "SchedulingEligibility": "eligible" if node.eligible else "ineligible",
        "Drain": drain is not None and drain.status == "draining",
        "LastDrain": drain and _last_drain(drain),
        "Drivers": dict.fromkeys(fingerprint.drivers, healthy | since),
        **indexes(node),
    }


def whole_node(node: Node) -> Json:
    """With no address of its own, so that Nomad's CLI asks the server for its logs and files."""
    stub, drain = node_stub(node), node.last_drain
    event = {"Subsystem": "Cluster", "Message": f"Node is {node.status}", "Timestamp": date(node.status_at)}
    return (
        stub
        | node_resources(node.fingerprint)
        | {
            "HTTPAddr": "",
            "TLSEnabled": False,
            "Attributes": node.fingerprint.attributes,
            "Meta": node.fingerprint.meta,
            "HostNetworks": host_networks(node.fingerprint.inventory),
            "DrainStrategy": _strategy(drain) if drain and stub["Drain"] else None,
            "StatusUpdatedAt": int(node.status_at),
            "Events": [event],
        }
    )


def _last_drain(drain: DrainNote) -> Json:
    return {
        "Status": drain.status,
        "StartedAt": date(drain.started_at),
        "UpdatedAt": date(drain.updated_at),
        "AccessorID": drain.asked_by,
        "Meta": drain.meta or None,
    }


def _strategy(drain: DrainNote) -> Json:
    allowed = 0 if drain.deadline is None else nanoseconds(drain.deadline - drain.updated_at)
    return {
        "Deadline": -1 if drain.forced else allowed,
        "ForceDeadline": date(drain.deadline) or NO_TIME,
        "StartedAt": date(drain.started_at),
        "IgnoreSystemJobs": drain.ignore_system,
    }
