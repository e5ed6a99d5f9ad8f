"""The schema of each driver's `config` block."""

from typing import Annotated, Any

from roust_protocol.model.declaration import Block, Field

_OWN_LIMITS = "start the command through systemd-run"


class RawExec(Block, frozen=True, kw_only=True):
    """A plain process, with no isolation."""

    command: str
    args: tuple[str, ...] = ()
    work_dir: str = ""  # the task's folder, if empty
    cgroup_v1_override: Annotated[Any, Field(never=_OWN_LIMITS)] = None
    cgroup_v2_override: Annotated[str, Field(never=_OWN_LIMITS)] = ""
    oom_score_adj: Annotated[int, Field(never="start the command through choom")] = 0


class Exec(Block, frozen=True, kw_only=True):
    """A process with namespaces and limits of its own."""

    command: str
    args: tuple[str, ...] = ()
    work_dir: str = ""


class Container(Block, frozen=True, kw_only=True):
    image: str
    command: str = ""
    args: tuple[str, ...] = ()
    entrypoint: tuple[str, ...] = ()
    work_dir: str = ""
    force_pull: bool = False
    auth: Any = None
    auth_soft_fail: bool = False
    hostname: str = ""
    network_mode: str = ""
    ports: tuple[str, ...] = ()
    port_map: Any = None
    dns_servers: tuple[str, ...] = ()
    extra_hosts: tuple[str, ...] = ()
    volumes: tuple[str, ...] = ()
    mount: Any = None
    mounts: Any = None
    privileged: bool = False
    cap_add: tuple[str, ...] = ()


class Ocf(Block, frozen=True, kw_only=True):
    """A resource that an OCF agent starts, monitors and stops."""

    agent: str  # such as "heartbeat:IPaddr2"
    parameters: Any = None
    operation: Any = None  # intervals and timeouts


DRIVER_SCHEMAS: dict[str, type[Block]] = {"raw_exec": RawExec}
LATER_DRIVERS: dict[str, type[Block]] = {"exec": Exec, "docker": Container, "podman": Container, "ocf": Ocf}
