"""Nodes: the list, one in full, and the drain lock's holders and queue."""

import re
from collections.abc import Iterable, Iterator, Sequence

from roust_cli.status.allocs import alloc_table
from roust_cli.status.resources import inventory_sections
from roust_cli.tables import bullets, fields, show, table
from roust_cli.wording import relative, when
from roust_protocol.model.records import Alloc, Drain
from roust_protocol.views import NodeView

_UNITS = {"cpu": "MHz", "memory": "MB", "disk": "MB"}


def show_nodes(nodes: Sequence[NodeView]) -> None:
    rows = (
        (
            view.node.name,
            view.node.fingerprint.datacenter,
            view.node.fingerprint.pool,
            view.node.status,
            _eligibility(view),
            _drain_state(view),
            view.allocs,
            _usage(view, "cpu"),
            _usage(view, "memory"),
        )
        for view in sorted(nodes, key=_natural_order)
    )
    headings = ("Name", "DC", "Pool", "Status", "Eligibility", "Drain", "Allocs", "CPU", "Memory")
    drains = drain_table((view.drain for view in nodes if view.drain), "Drains")
    show(table(headings, rows) or "There are no nodes.", drains)


def show_node(view: NodeView, allocs: Sequence[Alloc], verbose: bool) -> None:
    node, drain, fingerprint = view.node, view.drain, view.node.fingerprint
    about = {
        "Name": node.name,
        "ID": fingerprint.id if verbose else None,
        "Datacenter": fingerprint.datacenter,
        "Pool": fingerprint.pool,
        "Class": fingerprint.node_class,
        "Drivers": ", ".join(fingerprint.drivers),
        "Status": f"{node.status} ({node.because})",
        "Since": when(node.status_at),
        "Eligibility": _eligibility(view),
        "Drain": _drain_state(view),
        "Deadline": drain and when(drain.deadline),
        "System jobs": "stay" if drain and drain.ignore_system else None,
        "Drained": when(node.drained_at),
        "Changed by": node.changed_by,
        "Credential expires": when(view.credential_expires_at),
    }
    usage = table(("CPU", "Memory", "Disk"), [[_usage(view, resource) for resource in _UNITS]], "Claimed")
    labels = {"Attributes": fingerprint.attributes, "Meta": fingerprint.meta} if verbose else {}
    show(
        fields(about),
        bullets(drain.waits if drain else (), "Waiting"),
        usage,
        *inventory_sections(fingerprint.inventory, allocs),
        alloc_table(allocs, verbose, flag="--verbose"),
        *(fields(dict(sorted(values.items())), title) for title, values in labels.items()),
    )


def drain_table(drains: Iterable[Drain], title: str = "") -> str:
    in_turn = sorted(drains, key=lambda drain: (drain.pool, not drain.evicting, drain.ticket))
    rows = (row for drain in in_turn for row in _drain_rows(drain))
    return table(("Node", "Turn", "Requested", "Deadline", "Waiting"), rows, title)


def _drain_rows(drain: Drain) -> Iterator[Sequence[object]]:
    first, *others = drain.waits or ("",)
    deadline = "" if drain.deadline is None else relative(drain.deadline)
    yield drain.node, "forced" if drain.forced else drain.turn, relative(drain.requested_at), deadline, first
    yield from ((" ", " ", " ", " ", wait) for wait in others)


def _drain_state(view: NodeView) -> str:
    if view.node.drained_at is not None:
        return "drained, turn not over" if view.drain else "drained"
    if view.drain:
        return "draining" if view.drain.evicting else "queued"
    return ""


def _eligibility(view: NodeView) -> str:
    return "eligible" if view.node.eligible else "ineligible"


def _usage(view: NodeView, resource: str) -> str:
    claimed, capacity = getattr(view.claimed, resource), getattr(view.node.fingerprint.capacity, resource)
    return f"{claimed}/{capacity} {_UNITS[resource]}"


def _natural_order(view: NodeView) -> str:
    """node-2 comes before node-10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(12), view.node.name)
