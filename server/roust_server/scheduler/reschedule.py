"""When a failed alloc may be replaced."""

from roust_protocol.model.job import Reschedule
from roust_protocol.model.records import Alloc

_LONGEST_BACKOFF = 40  # doublings; enough to reach any max_delay


def reschedule_time(policy: Reschedule, alloc: Alloc) -> float | None:
    """None if its attempts are used up."""
    assert alloc.exited_at is not None
    earlier = len(counted_reschedules(policy, alloc))
    if not policy.unlimited and earlier >= policy.attempts:
        return None
    return alloc.exited_at + _delay(policy, min(earlier, _LONGEST_BACKOFF))


def counted_reschedules(policy: Reschedule, alloc: Alloc) -> tuple[float, ...]:
    """The earlier reschedules that still count against the failed alloc's slot."""
    assert alloc.exited_at is not None
    if not policy.unlimited:
        return tuple(at for at in alloc.reschedules if at > alloc.exited_at - policy.interval)
    ran_well = alloc.exited_at - alloc.created_at > policy.max_delay
    return () if ran_well else alloc.reschedules[-_LONGEST_BACKOFF:]


def _delay(policy: Reschedule, earlier: int) -> float:
    if policy.delay_function == "constant":
        return policy.delay
    factor: int = 2**earlier if policy.delay_function == "exponential" else _fibonacci(earlier)
    return min(policy.delay * factor, policy.max_delay)


def _fibonacci(position: int) -> int:
    number, following = 1, 1
    for _ in range(position):
        number, following = following, number + following
    return number
