"""Jobs: the list, and one in full."""

from collections.abc import Sequence

from msgspec.structs import asdict, astuple

from roust.verdicts import takes_dispatches, total, waits
from roust_cli.namespaces import DEFAULT
from roust_cli.status.allocs import alloc_table
from roust_cli.status.evaluations import evaluation_table
from roust_cli.status.shortfalls import wait_sections
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, when
from roust_protocol.model.records import Alloc, Evaluation
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.reasons import counted
from roust_protocol.views import JobView
from roust_protocol.waits import NextLaunch

_COUNTS = ("desired", "queued", "pending", "running", "healthy", "complete", "failed", "lost", "unknown")


def show_jobs(jobs: Sequence[JobView], namespace: str) -> None:
    place = "" if namespace in (EVERY_NAMESPACE, DEFAULT) else f' in namespace "{namespace}"'
    show(job_table(jobs, namespace) or f"There are no jobs{place}; `roust job init` writes an example.")


def job_table(jobs: Sequence[JobView], namespace: str) -> str:
    of_all = namespace == EVERY_NAMESPACE
    rows = (
        (
            job.key.id,
            *[job.key.namespace] * of_all,
            _type(job),
            job.priority,
            _status(job),
            _running(job),
            job.version,
            relative(job.submitted_at),
        )
        for job in sorted(jobs, key=lambda job: job.key)
    )
    headings = (
        "ID",
        *["Namespace"] * of_all,
        "Type",
        "Priority",
        "Status",
        "Running",
        "Version",
        "Submitted",
    )
    return table(headings, rows)


def show_job(
    job: JobView, allocs: Sequence[Alloc], evaluations: Sequence[Evaluation], everything: bool
) -> None:
    counts = [count for count in _COUNTS if count != "healthy" or not job.is_batch]
    summary = table(
        ("Group", *map(str.title, counts)),
        ((name, *(getattr(group, count) for count in counts)) for name, group in job.groups.items()),
        "Summary",
    )
    show(
        fields(_about(job)),
        summary,
        *wait_sections(waits(job)),
        evaluation_table(evaluations, everything),
        alloc_table(allocs, everything),
    )


def show_parent(job: JobView, children: Sequence[JobView]) -> None:
    """A periodic or parameterized job, which has no allocs of its own, with its latest children."""
    rows = ((c.key.id, _status(c), _results(c), relative(c.submitted_at)) for c in reversed(children))
    listed = table(("ID", "Status", "Allocs", "Launched"), rows, "Children")
    if job.children and (hidden := sum(astuple(job.children)) - len(children)) > 0:
        listed += f"\n... and {hidden} more; --all lists them"
    show(
        fields(_about(job)),
        _schedule(job),
        _parameters(job),
        *wait_sections([wait for wait in waits(job) if not isinstance(wait, NextLaunch)]),
        listed or "It has no children.",
    )


def _about(job: JobView) -> dict[str, object]:
    children = job.children and ", ".join(f"{n} {status}" for status, n in asdict(job.children).items() if n)
    return {
        "ID": job.key.id,
        "Namespace": job.key.namespace,
        "Name": job.name if job.name != job.key.id else None,
        "Parent": job.parent,
        "Type": _type(job),
        "Priority": job.priority,
        "Datacenters": ", ".join(job.datacenters),
        "Node pool": job.node_pool if job.node_pool != "default" else None,
        "After": ", ".join(job.after),
        "Version": job.version,
        "Index": job.check_index,
        "Submitted": when(job.submitted_at),
        "Submitted by": job.submitted_by,
        "Status": _status(job),
        "Children": children,
    }


def _schedule(job: JobView) -> str:
    if not (periodic := job.periodic):
        return ""
    due = next((when(wait.at) for wait in waits(job) if isinstance(wait, NextLaunch)), "none")
    about = {
        "Cron": "; ".join(periodic.crons or [periodic.cron]),
        "Time zone": periodic.time_zone,
        "Overlap": "prohibited" if periodic.prohibit_overlap else "allowed",
        "Next launch": due if periodic.enabled else "none, as it is disabled",
    }
    return fields(about, "Schedule")


def _parameters(job: JobView) -> str:
    if job.dispatched or not (parameters := job.parameterized):
        return ""
    about = {
        "Payload": parameters.payload,
        "Required meta": ", ".join(parameters.meta_required),
        "Optional meta": ", ".join(parameters.meta_optional),
    }
    return fields(about, "Parameters")


def _results(job: JobView) -> str:
    counts = {status: total(job, status) for status in _COUNTS if status not in ("desired", "healthy")}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def _type(job: JobView) -> str:
    if takes_dispatches(job):
        return f"{job.type}/parameterized"
    return f"{job.type}/periodic" if job.periodic else job.type


def _running(job: JobView) -> str:
    if job.children:
        return counted(job.children.running, "job")
    return f"{total(job, 'running')}/{total(job, 'desired')}"


def _status(job: JobView) -> str:
    if job.held:
        return f"{job.status} (held since a recovery)"
    if job.stopped:
        return f"{job.status} (stopped)"
    return f"{job.status} (no room for {queued})" if (queued := total(job, "queued")) else job.status
