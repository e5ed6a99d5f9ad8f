"""The checks, in the order in which their findings are best dealt with."""

from collections.abc import Callable, Iterator

from roust_cli.doctor import agreement, expiry, servers, work
from roust_cli.doctor.evidence import Evidence, Unseen
from roust_cli.doctor.findings import Finding

Check = Callable[[Evidence], Iterator[Finding]]
Report = dict[str, list[Finding]]

# Each with what it means if it finds nothing.
_CHECKS: dict[str, tuple[Check, str]] = {
    "leader": (servers.leader, "a leader answers"),
    "quorum": (servers.quorum, "the cluster can lose a server"),
    "servers": (servers.states, "all are running"),
    "lag": (servers.lag, "no running server is behind"),
    "disk": (servers.disk, "the running servers have room"),
    "recovery": (work.recovery, "the cluster is not recovering, and no job is held"),
    "nodes": (work.nodes, "all are in touch"),
    "fencing": (work.fencing, "roust cannot fence, but no node that is down has work that was replaced"),
    "versions": (agreement.roust_versions, "servers and nodes run one version of roust"),
    "nats-server": (agreement.bus_versions, "the running servers have one version"),
    "timings": (agreement.timings, "the running servers agree"),
    "clocks": (agreement.clocks, "they agree"),
    "certificates": (expiry.certificates, "none is due"),
    "credentials": (expiry.node_credentials, "no node's is due"),
    "tokens": (expiry.tokens, "none is about to expire"),
}


def examine(evidence: Evidence) -> Report:
    return {
        name: list(_as_far_as_seen(check, evidence)) or [Finding("ok", all_well)]
        for name, (check, all_well) in _CHECKS.items()
    }


def _as_far_as_seen(check: Check, evidence: Evidence) -> Iterator[Finding]:
    try:
        yield from check(evidence)
    except Unseen as reason:
        yield Finding("skipped", str(reason))
