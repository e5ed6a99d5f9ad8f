"""The cluster and its servers."""

from collections.abc import Sequence

from roust_cli.durations import roughly
from roust_cli.json_output import extended, print_json
from roust_cli.survey import Quorum, Survey
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, size, when
from roust_protocol.health import ServerHealth
from roust_protocol.reasons import counted

_HEADINGS = ("Name", "Address", "State", "Role", "Lag", "roust", "NATS", "Disk free", "Certificate ends")


def show_cluster(survey: Survey) -> None:
    cluster = survey.cluster
    about = {
        "Cluster": cluster and cluster.id,
        "Leader": f"{cluster.leader}, since {when(cluster.led_since)}" if cluster else "none answers",
        "Quorum": survey.quorum and _quorum(survey.quorum),
        "Recovering": "until `roust cluster resume`, or every node is back"
        if cluster and cluster.recovering
        else "",
    }
    show(fields(about), _servers(survey), _advice(survey))


def print_cluster_json(survey: Survey) -> None:
    servers = [
        extended(server, state=survey.state_of(server), role=_role(survey, server))
        for server in survey.servers or ()
    ]
    print_json(
        {
            "cluster": survey.cluster,
            "leader": survey.leader,
            "quorum": survey.quorum,
            "settled": not survey.shortcomings(),
            "servers": servers,
        }
    )


def _quorum(quorum: Quorum) -> str:
    count = f"{quorum.in_touch} of {counted(quorum.voters, 'voting server')} in touch, {quorum.needed} needed"
    if quorum.spare < 0:
        return f"lost: {count}"
    return f"{count}; it can lose {f'{quorum.spare} more' if quorum.spare else 'none'}"


def _servers(survey: Survey) -> str:
    if survey.servers is None:
        return "No server reports its health."
    rows = (_row(survey, server) for server in survey.servers)
    return (
        table(_HEADINGS, rows, "Servers")
        or "A dev cluster's servers report no health; `roust dev ps` lists them."
    )


def _row(survey: Survey, server: ServerHealth) -> Sequence[object]:
    state = survey.state_of(server)
    silence = f" for {roughly(server.heard)}" if state == "down" and server.heard else ""
    return (
        server.name,
        server.server.address,
        state + (" for a third" if state == "waiting" else silence),
        _role(survey, server),
        server.lag if server.up and server.lag is not None else "",
        server.version,
        server.bus_version,
        f"{size(server.disk_free)} of {size(server.disk_size)}" if server.disk_size else "",
        relative(server.certificate_expires_at) if server.certificate_expires_at else "",
    )


def _role(survey: Survey, server: ServerHealth) -> str:
    if server.name == survey.leader:
        return "leader"
    return "standby" if server.up and server.scheduler_running else ""


def _advice(survey: Survey) -> str:
    return "`roust doctor` says what to do." if survey.shortcomings() else ""
