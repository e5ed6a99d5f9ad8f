"""Jobs: the list, and one in full."""

from collections.abc import Sequence

from roust.verdicts import total
from roust_cli.namespaces import DEFAULT
from roust_cli.status.allocs import alloc_table
from roust_cli.status.evaluations import evaluation_table, waits_of
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, when
from roust_protocol.model.records import Alloc, Evaluation
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.views import JobView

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
            job.type,
            job.priority,
            _status(job),
            f"{total(job, 'running')}/{total(job, 'desired')}",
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
    about = {
        "ID": job.key.id,
        "Namespace": job.key.namespace,
        "Name": job.name if job.name != job.key.id else None,
        "Type": job.type,
        "Priority": job.priority,
        "Datacenters": ", ".join(job.datacenters),
        "Version": job.version,
        "Index": job.check_index,
        "Submitted": when(job.submitted_at),
        "Submitted by": job.submitted_by,
        "Status": _status(job),
    }
    counts = [count for count in _COUNTS if count != "healthy" or job.type == "service"]
    summary = table(
        ("Group", *map(str.title, counts)),
        ((name, *(getattr(group, count) for count in counts)) for name, group in job.groups.items()),
        "Summary",
    )
    show(
        fields(about),
        summary,
        waits_of(job.evaluation),
        evaluation_table(evaluations, everything),
        alloc_table(allocs, everything),
    )


def _status(job: JobView) -> str:
    if job.held:
        return f"{job.status} (held since a recovery)"
    if job.stopped:
        return f"{job.status} (stopped)"
    return f"{job.status} (no room for {queued})" if (queued := total(job, "queued")) else job.status
