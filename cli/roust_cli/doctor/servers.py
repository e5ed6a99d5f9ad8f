"""Checks of the servers: the leader, the quorum, each one's state, and their disks."""

from collections.abc import Iterator

from roust_cli.doctor.evidence import NO_LEADER, Evidence, Unseen
from roust_cli.doctor.findings import Finding, listed, problem, warning
from roust_cli.wording import size
from roust_protocol.health import FEWEST_COPIES, ServerHealth
from roust_protocol.reasons import counted

_FULL = 256 * 2**20  # bytes free: not much more than a few snapshots and the log between them
_FILLING = 2**30
_FILLING_SHARE = 0.05
_JOIN = "`roust token create --join server`, then `ROUST_JOIN=TOKEN roust server` on each new machine"


def leader(evidence: Evidence) -> Iterator[Finding]:
    survey = evidence.survey
    if survey.leader:
        return
    if survey.servers == []:
        cure = "`roust dev ps` shows which servers run, and `roust dev up` starts the rest"
    elif survey.quorum and survey.quorum.spare < 0:
        cure = "bring the quorum back"
    else:
        cure = "an election takes a few seconds; if this lasts, read the servers' logs"
    yield problem("no leader answers, so nothing can be changed; tasks run on", cure)


def quorum(evidence: Evidence) -> Iterator[Finding]:
    servers, votes = evidence.servers, evidence.survey.quorum
    assert votes
    absent = listed(server.name for server in servers if not (server.up and server.bus_running))
    if votes.spare < 0 and not absent:
        yield problem(
            "all servers run, but the log's copies are not in touch",
            "an election takes a few seconds; if this lasts, check their disks and second ports",
        )
    elif votes.spare < 0:
        yield problem(
            f"the quorum is lost: it needs {votes.needed} of {votes.voters}, and has {votes.in_touch}",
            f"start or reconnect {absent}; if most are gone for good, `roust cluster restore` a backup",
        )
    elif len(servers) < FEWEST_COPIES:
        yield warning(
            f"with {counted(len(servers), 'server')}, the loss of one can stop the cluster",
            f"join {FEWEST_COPIES - len(servers)} more: {_JOIN}",
        )
    elif not absent and (copies := len(evidence.survey.holders)) < FEWEST_COPIES:
        yield warning(
            f"the log has {copies} of its {FEWEST_COPIES} copies",
            "the servers make the rest once all are running; `roust cluster status --wait 2m` waits for that",
        )
    elif not votes.spare:
        yield warning(
            "the loss of one more server would stop the cluster",
            f"bring {absent} back before stopping another",
        )


def states(evidence: Evidence) -> Iterator[Finding]:
    if evidence.survey.servers is None:
        yield problem("no server reports its health", "check that `roust server` runs, and read its log")
        return
    for server in evidence.servers:
        name = server.name
        match evidence.survey.state_of(server):
            case "down":
                yield problem(
                    f"{name}, at {server.server.address}, is down or cut off",
                    f"start `roust server` there, and check the network; if it is gone for good,"
                    f" run `roust cluster remove {name}` and join another",
                )
            case "stopping":
                yield warning(f"{name} is stopping", "start it again before stopping another")
            case "waiting":
                yield warning(f"{name} waits for a third server, and holds no log yet", f"join one: {_JOIN}")
            case "starting":
                part = "scheduler" if server.bus_running else "nats-server"
                yield problem(f"{name} has no {part} running", "if this lasts, its log says why")


def lag(evidence: Evidence) -> Iterator[Finding]:
    servers, survey = evidence.servers, evidence.survey
    if not survey.leader:
        raise Unseen(NO_LEADER)
    for server in servers:
        if survey.state_of(server) in ("lagging", "unconfirmed"):
            how = (
                "cannot be confirmed" if server.lag is None else f"is {counted(server.lag, 'append')} behind"
            )
            yield warning(
                f"the copy of the log on {server.name} {how}",
                "stop no other server until it has caught up; if it does not, check its disk and network",
            )


def disk(evidence: Evidence) -> Iterator[Finding]:
    for server in filter(_is_short_of_disk, evidence.servers_up):
        yield (problem if server.disk_free < _FULL else warning)(
            f"{server.name} has {size(server.disk_free)} of {size(server.disk_size)} free",
            "make room on the disk of its data folder: once that is full, it can store nothing",
        )


def _is_short_of_disk(server: ServerHealth) -> bool:
    return bool(server.disk_size) and server.disk_free < max(_FILLING, server.disk_size * _FILLING_SHARE)
