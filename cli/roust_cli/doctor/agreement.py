"""Checks of what all machines should agree on: versions, timings and the time."""

from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from roust_cli.doctor.evidence import Evidence, seen
from roust_cli.doctor.findings import Finding, listed, problem, warning
from roust_cli.durations import roughly
from roust_protocol.durations import format_duration

_SKEWED = 2.0  # seconds; a measurement includes a message's delay
_BADLY_SKEWED = 30.0
_SYNCHRONISE = "run a time service, such as chrony, on every machine"


def roust_versions(evidence: Evidence) -> Iterator[Finding]:
    of_servers = {server.name: server.version for server in evidence.survey.servers or () if server.up}
    yield from _mixed("servers run", of_servers.items(), "finish the upgrade, one server at a time")
    of_nodes = {
        view.node.name: view.node.fingerprint.attributes.get("roust.version", "")
        for view in seen(evidence.nodes)
        if view.node.status != "down"
    }
    cure = "upgrade the servers, and then restart each agent on their version; its tasks run on"
    if not of_servers:
        yield from _mixed("nodes run", of_nodes.items(), cure)
    elif odd := [(node, v) for node, v in of_nodes.items() if v and v not in of_servers.values()]:
        yield warning(f"nodes run another version than the servers: {_by_version(odd)}", cure)


def bus_versions(evidence: Evidence) -> Iterator[Finding]:
    versions = ((server.name, server.bus_version) for server in evidence.servers_up)
    yield from _mixed(
        "servers run", versions, "install one nats-server on all, and restart them one at a time"
    )


def timings(evidence: Evidence) -> Iterator[Finding]:
    of_servers = {server.name: asdict(server.timings) for server in evidence.servers_up}
    for name, seconds in asdict(evidence.timings).items():
        if odd := listed(server for server, own in of_servers.items() if own[name] != seconds):
            yield warning(
                f"servers differ in `{name}`: it is {format_duration(seconds)}, but not on {odd}",
                "give all one `timings` block, and restart them one at a time",
            )


def clocks(evidence: Evidence) -> Iterator[Finding]:
    offsets = {server.name: server.clock_offset for server in evidence.survey.servers or () if server.up}
    if offsets:
        standard = evidence.survey.leader if evidence.survey.leader in offsets else min(offsets)
        assert standard
        for name, offset in offsets.items():
            if abs(skew := offset - offsets[standard]) >= _SKEWED:
                # Deadlines are kept in the time of the leader that set them, so a takeover would shift them.
                found = problem if abs(skew) >= _BADLY_SKEWED else warning
                yield found(f"the clock of {name} is {_apart(skew)} that of {standard}", _SYNCHRONISE)
    if abs(skew := seen(evidence.own_clock_offset)) >= _SKEWED:
        yield warning(f"this machine's clock is {_apart(skew)} the leader's", _SYNCHRONISE)


def _mixed(who_runs: str, versions: Iterable[tuple[str, str]], cure: str) -> Iterator[Finding]:
    known = [(name, version) for name, version in versions if version]
    if len({version for _, version in known}) > 1:
        yield warning(f"{who_runs} different versions: {_by_version(known)}", cure)


def _by_version(versions: Iterable[tuple[str, str]]) -> str:
    names: dict[str, list[str]] = {}
    for name, version in versions:
        names.setdefault(version, []).append(name)
    return "; ".join(f"{version} on {listed(names[version])}" for version in sorted(names))


def _apart(skew: float) -> str:
    return f"{roughly(abs(skew))} {'ahead of' if skew > 0 else 'behind'}"
