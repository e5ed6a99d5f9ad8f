"""What running a job would do."""

from msgspec.structs import astuple

from roust_cli.status.diffs import block_lines
from roust_cli.status.shortfalls import shortfall_sections
from roust_cli.tables import bullets, show, table
from roust_cli.terminal import printable
from roust_cli.wording import short, when
from roust_protocol.job_plan import JobPlan, Move
from roust_protocol.waits import AwaitingJob, NextLaunch, NoRoom

_FEW = 10  # allocs, listed unless all are asked for
_COUNTS = ("Place", "Update in place", "Replace", "Stop", "Keep", "No room")


def show_plan(plan: JobPlan, run_command: str, *, with_diff: bool, everything: bool) -> None:
    counts = {name: astuple(group) for name, group in plan.groups.items()}
    has_allocs = any(map(any, counts.values()))
    moved = sum(group.place + group.update + group.replace + group.stop for group in plan.groups.values())
    others = [wait for wait in plan.waits if not isinstance(wait, NoRoom | AwaitingJob | NextLaunch)]
    show(
        _changes(plan, has_allocs) if with_diff else "",
        bullets(plan.after, "First"),
        table(("Group", *_COUNTS), ([name, *(n or "" for n in row)] for name, row in counts.items()))
        if has_allocs
        else "",
        _moves(plan.moves, moved, everything, "Allocs"),
        _moves(plan.preemptions, plan.preempted, everything, "Preempted"),
        *shortfall_sections(plan.no_room),
        bullets(others, "Left waiting"),
        f"The next launch would be at {when(plan.next_launch)}." if plan.next_launch else "",
        bullets(plan.caveats, "Note"),
        f"To run it, unless the job changes meanwhile:\n  {printable(run_command)}",
    )


def _changes(plan: JobPlan, has_allocs: bool) -> str:
    if plan.diff is None:
        return ""
    if plan.diff.kind == "None":
        return printable(f'Job "{plan.job}" is the same as the one that is stored.')
    return "\n".join(block_lines(plan.diff, effects=has_allocs))


def _moves(moves: list[Move], total: int, everything: bool, title: str) -> str:
    shown = moves if everything else moves[:_FEW]
    rows = ((m.action, m.name, short(m.alloc), _nodes(m), _because(m)) for m in shown)
    listing = table(("Action", "Name", "ID", "Node", "Because"), rows, title)
    if not shown or len(shown) == total:
        return listing
    cure = "; --all lists more" if len(shown) < len(moves) else ""
    return f"{listing}\n... and {total - len(shown)} more{cure}"


def _because(move: Move) -> str:
    is_homeless = move.action == "preempt" and not move.to
    return f"{move.because}; it would then wait" if is_homeless else str(move.because)


def _nodes(move: Move) -> str:
    return " -> ".join(dict.fromkeys(filter(None, (move.node, move.to))))
