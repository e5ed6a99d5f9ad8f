"""Evaluations: a job's latest, and one in full."""

from collections.abc import Sequence

from roust_cli.status.shortfalls import wait_sections
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, short, when
from roust_protocol.model.records import Evaluation
from roust_protocol.reasons import counted

MOST_LISTED = 25

_MOST_ROWS = 3  # of one job
_HEADINGS = ("Status", "Placed", "Stopped", "Began", "Asked by", "Because")


def evaluation_table(evaluations: Sequence[Evaluation], everything: bool) -> str:
    newest_first = sorted(evaluations, key=lambda evaluation: -evaluation.created_at)
    return table(
        ("ID", *_HEADINGS),
        ((short(e.id), *_cells(e)) for e in (newest_first if everything else newest_first[:_MOST_ROWS])),
        "Evaluations" if everything else "Latest evaluations",
    )


def show_evaluations(evaluations: Sequence[Evaluation], everything: bool) -> None:
    listed = evaluations if everything else evaluations[:MOST_LISTED]
    show(
        table(("ID", "Job", *_HEADINGS), ((short(e.id), e.job, *_cells(e)) for e in listed))
        or "There are no such evaluations.",
        "There are more; --all lists them." * (len(listed) < len(evaluations)),
    )


def show_evaluation(evaluation: Evaluation) -> None:
    about = {
        "ID": evaluation.id,
        "Job": evaluation.job,
        "Status": evaluation.status,
        "Because": evaluation.trigger,
        "Asked by": evaluation.asked_by,
        "Placed": counted(evaluation.placed, "alloc"),
        "Stopped": counted(evaluation.stopped, "alloc"),
        "Began": when(evaluation.created_at),
        "Looks again": when(evaluation.wake_at),
        "Ended": when(evaluation.closed_at),
    }
    show(fields(about), *wait_sections(evaluation.waits))


def _cells(e: Evaluation) -> tuple[object, ...]:
    return e.status, e.placed, e.stopped, relative(e.created_at), e.asked_by, e.trigger
