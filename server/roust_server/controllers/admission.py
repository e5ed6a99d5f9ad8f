"""What a new version of a job must satisfy, and only the cluster can tell."""

from collections import deque
from shlex import quote

from roust_protocol.errors import Refused, quoted
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.schedules import next_launch
from roust_server.state.state import State

_LONGEST_SHOWN = 20  # jobs of a cycle


def check_has_a_place(state: State, spec: Job) -> None:
    for noun, name, known in (
        ("namespace", spec.namespace, state.namespaces),
        ("node pool", spec.node_pool, state.pools.by_name),
    ):
        if name not in known:
            cure = f"`roust {noun} apply {quote(name[:128])}` creates it"
            raise Refused(f"job {quoted(spec.id)} is in nonexistent {noun} {quoted(name)}; {cure}")


def check_admissible(state: State, spec: Job, now: float) -> None:
    check_has_a_place(state, spec)
    subject = f"job {quoted(spec.id)}"
    if spec.periodic and spec.periodic.enabled and next_launch(spec.periodic, now) is None:
        raise Refused(
            f"{subject} would never launch: all its times have passed; check the years in its crons"
        )
    for other_id in spec.after:
        other = state.jobs.get(JobKey(spec.namespace, other_id))
        if other and other.spec.is_parent and not other.head.stopped:
            raise Refused(
                f'{subject} cannot start after "{other_id}", which only launches other jobs and never ends;'
                " name one of its children, or remove it from after"
            )
    if cycle := _cycle_through(state, spec):
        shown = cycle if len(cycle) <= _LONGEST_SHOWN else [*cycle[: _LONGEST_SHOWN - 2], "...", *cycle[-2:]]
        raise Refused(f"{subject} would wait for itself: {' after '.join(shown)}; remove one of these")


def _cycle_through(state: State, spec: Job) -> list[str]:
    """The shortest, from the job and back to it. A stopped job is checked when it is run again."""
    reached_from = dict.fromkeys(spec.after, spec.id)
    frontier = deque(reached_from)
    while frontier and spec.id not in reached_from:
        job = state.jobs.get(JobKey(spec.namespace, frontier.popleft()))
        if job is None or job.head.stopped:
            continue
        for other in job.spec.after:
            if other not in reached_from:
                reached_from[other] = job.spec.id
                frontier.append(other)
    if spec.id not in reached_from:
        return []
    backwards = [spec.id, reached_from[spec.id]]
    while backwards[-1] != spec.id:
        backwards.append(reached_from[backwards[-1]])
    return backwards[::-1]
