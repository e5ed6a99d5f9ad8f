"""Checks of the nodes and of the work on them."""

from collections.abc import Iterator

from roust_cli.doctor.evidence import NO_LEADER, Evidence, Unseen, seen
from roust_cli.doctor.findings import Finding, listed, problem, warning
from roust_protocol.model.records import NodeStatus
from roust_protocol.reasons import counted


def nodes(evidence: Evidence) -> Iterator[Finding]:
    known = [view.node for view in seen(evidence.nodes)]

    def named(status: NodeStatus, eligible: bool | None = None) -> str:
        return listed(n.name for n in known if n.status == status and eligible in (None, n.eligible))

    revive = (
        "start `roust agent` there, and check the network; `roust node purge NODE` forgets one that is gone"
    )
    if not known:
        yield warning(
            "there are no nodes", "`roust token create --join node`, then `ROUST_JOIN=TOKEN roust agent`"
        )
    if names := named("down", eligible=True):
        yield problem(f"down: {names}", revive)
    if names := named("down", eligible=False):  # as for maintenance
        yield warning(f"down, and ineligible: {names}", revive)
    if names := named("lagging"):
        yield problem(
            f"heartbeating, but not applying orders: {names}", "check the agent's disk, and read its log"
        )
    if names := named("rejoining"):
        yield warning(f"yet to tell the recovered cluster what they run: {names}", revive)
    if names := named("ahead"):
        yield problem(
            f"ahead of the cluster, which has lost changes that it once had: {names}",
            "`roust cluster recover` makes the cluster learn what its nodes run",
        )


def recovery(evidence: Evidence) -> Iterator[Finding]:
    cluster, roster = evidence.survey.cluster, evidence.survey.roster
    if cluster is None:
        raise Unseen(NO_LEADER)
    if cluster.recovering:
        awaited = listed(roster.awaited if roster else ()) or "its nodes"
        yield problem(
            f"the cluster is recovering, and starts and stops nothing until it has heard from {awaited}",
            "start their agents, or go on without them with `roust cluster resume`",
        )
    if held := listed(job.key for job in seen(evidence.jobs) if job.held):
        yield problem(
            f"held since a recovery, and so left as they run: {held}",
            "run each job's file again with `roust job run`, or stop the job",
        )
    evidence.check_sees_all("list-jobs")


def fencing(evidence: Evidence) -> Iterator[Finding]:
    """roust has none, so all that can be done is to say where it is missed."""
    replaced = [alloc for alloc in seen(evidence.cut_off) if alloc.next and alloc.exited_at is None]
    if replaced:
        yield warning(
            f"roust cannot fence, so {counted(len(replaced), 'replaced alloc')}"
            f" of {listed({alloc.job for alloc in replaced})} may still be running"
            f" on {listed({alloc.node for alloc in replaced})}",
            "power the machine off, and then `roust node purge` it; in a job,"
            " `disconnect { stop_on_client_after }` has a cut-off node stop the work first",
        )
    evidence.check_sees_all("read-job")
