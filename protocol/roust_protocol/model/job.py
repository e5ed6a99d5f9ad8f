"""The job specification. Names and defaults are Nomad's; durations are seconds."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roust_protocol.model.declaration import Block, Field
from roust_protocol.model.networking import Networks, Services
from roust_protocol.model.placement import Affinities, Constraints, Spreads
from roust_protocol.model.placement import Resources as Resources
from roust_protocol.model.policies import HOUR, Availability, Handshake, Reload
from roust_protocol.model.policies import Disconnect as Disconnect
from roust_protocol.model.policies import Migrate as Migrate
from roust_protocol.model.policies import Reschedule as Reschedule
from roust_protocol.model.policies import Restart as Restart
from roust_protocol.model.policies import Update as Update
from roust_protocol.model.progress import Text
from roust_protocol.model.storage import HOST_PATH, Artifact, DispatchPayload, Template, Volume, VolumeMount
from roust_protocol.model.storage import EphemeralDisk as EphemeralDisk
from roust_protocol.model.storage import Logs as Logs
from roust_protocol.model.unplanned import NOMADS_OWN_IDENTITY, Consul, CsiPlugin, Identity, Scaling, Vault

MAX_COUNT = 50_000
MAX_PAYLOAD_BYTES = 16 * 1024

# What follows the parent's id in a child's.
PERIODIC_CHILD, DISPATCHED_CHILD = "/periodic-", "/dispatch-"

Amount = Annotated[int, Meta(ge=0, le=2**48)]

_POLICY = Field(inherited=True, in_place=True)
_GIVEN = Field(given=True)
_RESTART = Field(json="RestartPolicy", inherited=True, in_place=True)

_ONE_SCRIPT = "run the steps in order from one task's script"
_DELAY = "have the task wait when it gets its kill_signal, and raise kill_timeout"
_SIGNAL = "send the signal with `roust alloc signal`"
_SECRET = "have the task read its secrets from a file on the host"
_TOKEN = "make a token with `roust token create`, and have the task read it from a file"
_SCALE = "call `roust job scale`"
_NO_CONSUL = "remove it, as roust does not use Consul"
_PACE = "limit max_parallel in the update and migrate blocks"


class Lifecycle(Block, frozen=True, kw_only=True):
    unset = "zero"

    hook: Literal["prestart", "poststart", "poststop"]
    sidecar: bool = False


class Task(Block, frozen=True, kw_only=True):
    unset = "zero"

    name: Annotated[str, Field(label=True)]
    driver: str
    config: dict[str, Any] = {}  # checked against the driver's schema
    env: dict[str, str] = {}
    meta: dict[str, str] = {}
    resources: Resources = Resources()
    logs: Annotated[Logs, Field(json="LogConfig")] = Logs()
    restart: Annotated[Restart | None, _RESTART] = None
    kill_signal: Annotated[str, Field(in_place=True, served="")] = "SIGINT"
    kill_timeout: Annotated[float, Field(duration=True, in_place=True, unset="null")] = 5.0

    constraints: Constraints = ()
    affinities: Affinities = ()
    services: Services = ()
    user: Annotated[str, Field(later="start the command through setpriv or runuser")] = ""
    lifecycle: Annotated[Lifecycle | None, Field(later=_ONE_SCRIPT)] = None
    leader: Annotated[bool, Field(later=_ONE_SCRIPT)] = False
    shutdown_delay: Annotated[float, Field(duration=True, in_place=True, later=_DELAY)] = 0.0
    templates: Annotated[
        tuple[Template, ...], Field(hcl="template", later="use env, or have the command write the file")
    ] = ()
    artifacts: Annotated[
        tuple[Artifact, ...], Field(hcl="artifact", later="have the command download it")
    ] = ()
    volume_mounts: Annotated[tuple[VolumeMount, ...], Field(hcl="volume_mount", later=HOST_PATH)] = ()
    dispatch_payload: DispatchPayload | None = None
    reload: Annotated[Reload | None, Field(unset="absent", in_place=True, later=_SIGNAL)] = None
    reloadable: Annotated[tuple[str, ...], Field(unset="absent", in_place=True, later=_SIGNAL)] = ()
    profile: Annotated[str, Field(unset="absent", later="share values through locals")] = ""

    vault: Annotated[Vault | None, Field(never=_SECRET)] = None
    secrets: Annotated[Any, Field(hcl="secret", never=_SECRET)] = None
    consul: Annotated[Consul | None, Field(never=_NO_CONSUL)] = None
    kind: Annotated[str, Field(never=_NO_CONSUL)] = ""
    identity: Annotated[Identity, Field(never=_TOKEN)] = NOMADS_OWN_IDENTITY
    identities: Annotated[tuple[Identity, ...], Field(hcl="named identity", never=_TOKEN)] = ()
    csi_plugin: Annotated[
        CsiPlugin | None, Field(json="CSIPluginConfig", unset="absent", never="mount the storage on the host")
    ] = None
    scaling: Annotated[tuple[Scaling, ...], Field(json="ScalingPolicies", never="set resources")] = ()
    actions: Annotated[Any, Field(hcl="action", never="use `roust alloc exec`")] = None
    schedule: Annotated[Any, Field(never=f"{_SCALE} from cron")] = None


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
    restart: Annotated[Restart | None, _RESTART] = None
    reschedule: Annotated[
        Reschedule | None, Field(json="ReschedulePolicy", inherited=True, in_place=True)
    ] = None
    update: Annotated[Update | None, _POLICY] = None
    migrate: Annotated[Migrate | None, _POLICY] = None
    disconnect: Annotated[Disconnect, Field(in_place=True, served=None)] = Disconnect()

    constraints: Constraints = ()
    affinities: Affinities = ()
    spreads: Spreads = ()
    networks: Networks = ()
    services: Services = ()
    volumes: Annotated[tuple[Volume, ...], Field(hcl="volume", keyed=True, later=HOST_PATH)] = ()
    shutdown_delay: Annotated[float, Field(duration=True, in_place=True, served=None, later=_DELAY)] = 0.0
    availability: Annotated[Availability | None, Field(unset="absent", in_place=True, later=_PACE)] = None
    handshakes: Annotated[
        tuple[Handshake, ...],
        Field(hcl="handshake", unset="absent", in_place=True, later="use min_healthy_time and kill_timeout"),
    ] = ()
    exclusive: Annotated[
        bool | None, Field(unset="absent", only=(True,), later="set disconnect.stop_on_client_after")
    ] = None

    consul: Annotated[Consul | None, Field(never=_NO_CONSUL)] = None
    secrets: Annotated[Any, Field(hcl="secret", unset="absent", never=_SECRET)] = None
    scaling: Annotated[Scaling | None, Field(never=_SCALE)] = None
    max_client_disconnect: Annotated[
        float, Field(duration=True, served=None, never="set disconnect.lost_after")
    ] = 0.0
    stop_after_client_disconnect: Annotated[
        float, Field(duration=True, served=None, never="set disconnect.stop_on_client_after")
    ] = 0.0
    prevent_reschedule_on_lost: Annotated[bool, Field(never="set disconnect.replace = false")] = False

    @property
    def ask(self) -> Amounts:
        """What one alloc of the group claims."""
        return Amounts(
            cpu=sum(task.resources.cpu for task in self.tasks if not task.resources.cores),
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


class Periodic(Block, frozen=True, kw_only=True):
    cron: Annotated[str, Field(json="Spec")] = ""
    crons: Annotated[tuple[str, ...], Field(json="Specs")] = ()
    spec_type: Annotated[Literal["cron"], Field(hcl="spec type")] = "cron"
    time_zone: str = "UTC"
    prohibit_overlap: bool = False
    enabled: bool = True

    @property
    def lines(self) -> tuple[str, ...]:
        return self.crons or ((self.cron,) if self.cron else ())


class Parameterized(Block, frozen=True, kw_only=True):
    payload: Annotated[Literal["optional", "required", "forbidden"], Field(unset="zero")] = "optional"
    meta_required: tuple[str, ...] = ()
    meta_optional: tuple[str, ...] = ()


JobType = Literal["service", "batch", "system", "sysbatch"]
BATCH_TYPES = ("batch", "sysbatch")
PER_NODE_TYPES = ("system", "sysbatch")

DEFAULT_RESTART: dict[JobType, Restart] = {
    "service": Restart(),
    "batch": Restart(attempts=3, interval=24 * HOUR),
    "system": Restart(),
    "sysbatch": Restart(attempts=3, interval=24 * HOUR),
}
DEFAULT_RESCHEDULE: dict[JobType, Reschedule] = {
    "service": Reschedule(),
    "batch": Reschedule(
        attempts=1, interval=24 * HOUR, delay=5.0, delay_function="constant", max_delay=0.0, unlimited=False
    ),
    "system": Reschedule(),
    "sysbatch": Reschedule(unlimited=False),
}


class Job(Block, frozen=True, kw_only=True):
    """A policy left as None is inherited: task from group, group from job, job from its type."""

    id: Annotated[str, Field(json="ID", label=True)]
    name: Annotated[str, Field(in_place=True)] = ""  # the id, if empty
    namespace: str = "default"
    region: Literal["global"] = "global"
    type: JobType = "service"
    priority: Annotated[int, Field(minimum=1, maximum=100, in_place=True)] = 50
    datacenters: Annotated[tuple[str, ...], Field(in_place=True)] = ("*",)
    node_pool: Annotated[str, Field(in_place=True)] = "default"
    meta: dict[str, str] = {}
    groups: Annotated[tuple[Group, ...], Field(hcl="group", json="TaskGroups")] = ()
    reschedule: Annotated[Reschedule | None, _POLICY] = None
    update: Annotated[Update | None, _POLICY] = None
    migrate: Annotated[Migrate | None, _POLICY] = None

    constraints: Constraints = ()
    affinities: Affinities = ()
    spreads: Spreads = ()
    periodic: Periodic | None = None
    parameterized: Annotated[Parameterized | None, Field(json="ParameterizedJob")] = None
    after: Annotated[tuple[str, ...], Field(unset="absent", in_place=True)] = ()

    all_at_once: Annotated[bool, Field(never="remove it, and allocs are placed as they fit")] = False
    secrets: Annotated[Any, Field(hcl="secret", unset="absent", never=_SECRET)] = None
    multiregion: Annotated[Any, Field(never="run the job on each cluster")] = None
    ui: Annotated[Any, Field(json="UI", never="put the description and links in meta")] = None

    parent: Annotated[str, _GIVEN] = ""  # the id of the periodic or parameterized job that made it
    dispatched: Annotated[bool, _GIVEN] = False
    payload: Annotated[bytes, _GIVEN] = b""
    idempotency_token: Annotated[str, _GIVEN] = ""

    @property
    def key(self) -> JobKey:
        return JobKey(self.namespace, self.id)

    @property
    def is_batch(self) -> bool:
        """Its tasks run to an end."""
        return self.type in BATCH_TYPES

    @property
    def per_node(self) -> bool:
        return self.type in PER_NODE_TYPES

    @property
    def parent_key(self) -> JobKey | None:
        return JobKey(self.namespace, self.parent) if self.parent else None

    @property
    def takes_dispatches(self) -> bool:
        return self.parameterized is not None and not self.dispatched

    @property
    def is_parent(self) -> bool:
        """It has no allocs of its own, and its children are copies of it."""
        return self.periodic is not None or self.takes_dispatches

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    def meta_of(self, group: Group, task: Task) -> dict[str, str]:
        optional = self.parameterized.meta_optional if self.parameterized else ()
        return dict.fromkeys(optional, "") | self.meta | group.meta | task.meta

    def restart_of(self, group: Group, task: Task | None = None) -> Restart:
        return (task and task.restart) or group.restart or DEFAULT_RESTART[self.type]

    def reschedule_of(self, group: Group) -> Reschedule:
        return group.reschedule or self.reschedule or DEFAULT_RESCHEDULE[self.type]

    def update_of(self, group: Group) -> Update:
        return group.update or self.update or Update()

    def migrate_of(self, group: Group) -> Migrate:
        return group.migrate or self.migrate or Migrate()
