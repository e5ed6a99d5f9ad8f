"""An agent's clock is set from the wall clock when it starts, so it may differ from the last agent's."""

from msgspec import Struct

_NEGLIGIBLE = 0.01


class Boot(Struct, frozen=True):
    id: str = ""
    began_at: float = 0.0  # by the agent's clock


def clock_step(last: Boot, saved_at: float, this: Boot, now: float) -> float:
    """How far this agent's clock is ahead of the one by which the journal was written.

    Across a reboot, all that is known is that time has not run back.
    """
    step = min(this.began_at - last.began_at if this.id == last.id else 0.0, now - saved_at)
    return step if abs(step) > _NEGLIGIBLE else 0.0
