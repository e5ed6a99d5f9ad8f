"""The job specification. Names and defaults are Nomad's; durations are seconds."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roust_protocol.model.declaration import Block, Field
from roust_protocol.model.progress import Text

MINUTE, HOUR = 60.0, 3600.0
MAX_COUNT = 50_000

Amount = Annotated[int, Meta(ge=0, le=2**48)]
Duration = Annotated[float, Field(duration=True)]
Reconcile = Literal["best_score", "keep_original", "keep_replacement", "longest_running"]
HealthCheck = Literal["checks", "task_states"]  # the same thing for a group that has no checks


class Restart(Block, frozen=True, kw_only=True):
    """How a node restarts a task that has exited."""

    attempts: int = 2
    interval: Duration = 30 * MINUTE
    delay: Duration = 15.0
    mode: Literal["fail", "delay"] = "fail"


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
    stagger: Duration = 30.0  # as in Nomad, it paces no service job


class Disconnect(Block, frozen=True, kw_only=True):
    """What becomes of an alloc whose node has gone silent."""

    lost_after: Duration = 0.0
    replace: bool = True
    stop_on_client_after: Duration = 0.0
    reconcile: Reconcile = "best_score"


class EphemeralDisk(Block, frozen=True, kw_only=True):
    size: Annotated[int, Field(minimum=10)] = 300  # MB


class Resources(Block, frozen=True, kw_only=True):
    cpu: Annotated[int, Field(minimum=1)] = 100  # MHz
    memory: Annotated[int, Field(minimum=10)] = 300  # MB
    iops: Annotated[int, Field(in_place=True, deprecated="it has no effect; remove it")] = 0


class Logs(Block, frozen=True, kw_only=True):
    max_files: Annotated[int, Field(minimum=1)] = 10
    max_file_size: Annotated[int, Field(minimum=1)] = 10  # MB
    disabled: bool = False


class Task(Block, frozen=True, kw_only=True):
    name: Annotated[str, Field(label=True)]
    driver: str
    config: dict[str, Any] = {}  # checked against the driver's schema
    env: dict[str, str] = {}
    meta: dict[str, str] = {}
    resources: Resources = Resources()
    logs: Logs = Logs()
    restart: Annotated[Restart | None, Field(in_place=True)] = None
    kill_signal: Annotated[str, Field(in_place=True)] = "SIGINT"
    kill_timeout: Annotated[float, Field(duration=True, in_place=True)] = 5.0


class Amounts(Struct, frozen=True, gc=False):
    """What a node has, or an alloc claims: MHz, MB and MB."""

    cpu: Amount = 0
    memory: Amount = 0
    disk: Amount = 0

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.cpu + other.cpu, self.memory + other.memory, self.disk + other.disk)

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.cpu - other.cpu, self.memory - other.memory, self.disk - other.disk)

    def fits_in(self, room: "Amounts") -> bool:
        return self.cpu <= room.cpu and self.memory <= room.memory and self.disk <= room.disk


class Group(Block, frozen=True, kw_only=True):
    name: Annotated[str, Field(label=True)]
    count: Annotated[int, Field(maximum=MAX_COUNT, in_place=True)] = 1
    tasks: Annotated[tuple[Task, ...], Field(hcl="task")] = ()
    meta: dict[str, str] = {}
    ephemeral_disk: EphemeralDisk = EphemeralDisk()
    restart: Annotated[Restart | None, Field(in_place=True)] = None
    reschedule: Annotated[Reschedule | None, Field(in_place=True)] = None
    update: Annotated[Update | None, Field(in_place=True)] = None
    migrate: Annotated[Migrate | None, Field(in_place=True)] = None
    disconnect: Annotated[Disconnect, Field(in_place=True)] = Disconnect()

    @property
    def ask(self) -> Amounts:
        """What one alloc of the group claims."""
        return Amounts(
            cpu=sum(task.resources.cpu for task in self.tasks),
            memory=sum(task.resources.memory for task in self.tasks),
            disk=self.ephemeral_disk.size,
        )


class JobKey(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    namespace: Text
    id: Text

    def __str__(self) -> str:
        return self.id if self.namespace == "default" else f"{self.namespace}/{self.id}"


class GroupKey(Struct, frozen=True, order=True, gc=False):
    job: JobKey
    name: str

    def __str__(self) -> str:
        return f"{self.job}.{self.name}"


JobType = Literal["service", "batch"]

DEFAULT_RESTART: dict[JobType, Restart] = {
    "service": Restart(),
    "batch": Restart(attempts=3, interval=24 * HOUR),
}
DEFAULT_RESCHEDULE: dict[JobType, Reschedule] = {
    "service": Reschedule(),
    "batch": Reschedule(
        attempts=1, interval=24 * HOUR, delay=5.0, delay_function="constant", unlimited=False
    ),
}


class Job(Block, frozen=True, kw_only=True):
    """A policy left as None is inherited: task from group, group from job, job from its type."""

    id: Annotated[str, Field(label=True)]
    name: str = ""  # the id, if empty
    namespace: str = "default"
    region: Literal["global"] = "global"
    type: JobType = "service"
    priority: Annotated[int, Field(minimum=1, maximum=100, in_place=True)] = 50
    datacenters: Annotated[tuple[str, ...], Field(in_place=True)] = ("*",)
    node_pool: Annotated[str, Field(in_place=True)] = "default"
    meta: dict[str, str] = {}
    groups: Annotated[tuple[Group, ...], Field(hcl="group")] = ()
    reschedule: Annotated[Reschedule | None, Field(in_place=True)] = None
    update: Annotated[Update | None, Field(in_place=True)] = None
    migrate: Annotated[Migrate | None, Field(in_place=True)] = None

    @property
    def key(self) -> JobKey:
        return JobKey(self.namespace, self.id)

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    def restart_of(self, group: Group, task: Task) -> Restart:
        return task.restart or group.restart or DEFAULT_RESTART[self.type]

    def reschedule_of(self, group: Group) -> Reschedule:
        return group.reschedule or self.reschedule or DEFAULT_RESCHEDULE[self.type]

    def update_of(self, group: Group) -> Update:
        return group.update or self.update or Update()

    def migrate_of(self, group: Group) -> Migrate:
        return group.migrate or self.migrate or Migrate()
