"""Work whose success was acknowledged never runs again."""

from itertools import pairwise
from math import inf

from tests.chaos.harms import FULL_DISK, KILLS_TASKS
from tests.chaos.history import grouped


def success_is_final(history):
    slots = grouped(history.runs, lambda run: (run.job, run.index))
    for alloc, seen in history.allocs.items():
        lost = history.forerunners(alloc)  # a node that was out of reach may yet start what it was given
        for run in slots[seen.job, seen.index]:
            if run.started > seen.succeeded_by and run.alloc not in lost:
                yield run.started, f"{run} started after the success of {alloc[:8]} was acknowledged"

    # The node knows of a success before any client can, unless the exit did not reach its disk.
    for runs in grouped(history.runs, lambda run: run.alloc).values():
        for done, again in pairwise(runs):
            span = done.born, again.started, done.node  # an orphan can finish before it is killed
            if done.succeeded < inf and not any(history.harmed(h, *span) for h in (KILLS_TASKS, FULL_DISK)):
                yield again.started, f"{again} had succeeded, and its node started it again"


def success_is_real(history):
    succeeded = {run.alloc for run in history.runs if run.succeeded < inf}
    for alloc, seen in history.allocs.items():
        if seen.succeeded_by < inf and alloc not in succeeded:
            yield seen.succeeded_by, f"{seen.job}[{seen.index}] ({alloc[:8]}) is said to have succeeded"
