"""What happens to a group's allocs when they fail, move or are updated."""

from typing import Annotated, Literal

from roust_protocol.model.declaration import Block, Duration, Field

MINUTE, HOUR = 60.0, 3600.0

Reconcile = Literal["best_score", "keep_original", "keep_replacement", "longest_running"]
HealthCheck = Literal["checks", "task_states"]  # the same thing for a group that has no checks

_ROLL = "remove it, and let max_parallel pace the update"


class Restart(Block, frozen=True, kw_only=True):
    """How a node restarts a task that has exited."""

    attempts: int = 2
    interval: Duration = 30 * MINUTE
    delay: Duration = 15.0
    mode: Literal["fail", "delay"] = "fail"
    render_templates: Annotated[bool, Field(later="have the task write its files when it starts")] = False


class Reschedule(Block, frozen=True, kw_only=True):
    """How the cluster replaces an alloc that has failed."""

    attempts: int = 0
    interval: Duration = 0.0
    delay: Duration = 30.0
    delay_function: Literal["constant", "exponential", "fibonacci"] = "exponential"
    max_delay: Duration = HOUR
    unlimited: bool = True


class Migrate(Block, frozen=True, kw_only=True):
    """The pace at which a drain moves a group."""

    max_parallel: Annotated[int, Field(minimum=1)] = 1
    health_check: HealthCheck = "checks"
    min_healthy_time: Duration = 10.0
    healthy_deadline: Duration = 5 * MINUTE


class Update(Block, frozen=True, kw_only=True):
    """The pace at which a new version replaces a group."""

    max_parallel: int = 1  # 0 replaces all at once
    health_check: HealthCheck = "checks"
    min_healthy_time: Duration = 10.0
    healthy_deadline: Duration = 5 * MINUTE
    stagger: Duration = 30.0  # between waves of a system job. As in Nomad, it paces no service job
    progress_deadline: Annotated[float, Field(duration=True, later="use healthy_deadline")] = 10 * MINUTE
    canary: Annotated[int, Field(later=_ROLL)] = 0
    auto_promote: Annotated[bool, Field(later=_ROLL)] = False
    auto_revert: Annotated[bool, Field(later="run `roust job revert` if the update fails")] = False


class Disconnect(Block, frozen=True, kw_only=True):
    """What becomes of an alloc whose node has gone silent."""

    lost_after: Duration = 0.0
    replace: bool = True
    stop_on_client_after: Annotated[float, Field(duration=True, served=None)] = 0.0
    reconcile: Reconcile = "best_score"


class Availability(Block, frozen=True, kw_only=True):
    """How much of a group must stay in service, whatever disturbs it."""

    min: str  # a count, or a percentage such as "80%"
    surge: int | None = None  # extra copies allowed for a while


class Handshake(Block, frozen=True, kw_only=True):
    """A step that waits for the alloc's own word."""

    step: Annotated[Literal["start", "stop"], Field(label=True)]
    timeout: Duration = 5 * MINUTE


class Reload(Block, frozen=True, kw_only=True):
    """How a running task is told that its files have changed."""

    signal: str = "SIGHUP"
