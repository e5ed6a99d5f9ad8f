"""The files that a task is given, and those that it writes."""

from typing import Annotated, Any, Literal

from roust_protocol.model.declaration import Block, Duration, Field

HOST_PATH = "use a path on the host, which raw_exec tasks can reach"


class EphemeralDisk(Block, frozen=True, kw_only=True):
    size: Annotated[int, Field(json="SizeMB", minimum=10)] = 300
    sticky: Annotated[bool, Field(later=HOST_PATH)] = False
    migrate: Annotated[bool, Field(never=HOST_PATH)] = False


class Logs(Block, frozen=True, kw_only=True):
    max_files: Annotated[int, Field(minimum=1)] = 10
    max_file_size: Annotated[int, Field(json="MaxFileSizeMB", minimum=1)] = 10
    disabled: bool = False
    enabled: Annotated[bool, Field(served=None, never="write disabled = true")] = True


class Volume(Block, frozen=True, kw_only=True):
    unset = "zero"

    name: Annotated[str, Field(label=True)]
    type: Literal["host"] = "host"
    source: str
    read_only: bool = False
    per_alloc: bool = False
    access_mode: str = ""
    attachment_mode: str = ""
    sticky: Annotated[bool, Field(never=HOST_PATH)] = False
    mount_options: Annotated[Any, Field(never="mount the file system on the host")] = None


class VolumeMount(Block, frozen=True, kw_only=True):
    volume: str
    destination: str = ""
    read_only: bool = False
    propagation_mode: Literal["private", "host-to-task", "bidirectional"] = "private"
    selinux_label: Annotated[str, Field(json="SELinuxLabel")] = ""


class Artifact(Block, frozen=True, kw_only=True):
    source: Annotated[str, Field(json="GetterSource")]
    destination: Annotated[str, Field(json="RelativeDest")] = "local/"
    mode: Annotated[Literal["any", "file", "dir"], Field(json="GetterMode")] = "any"
    options: Annotated[dict[str, str], Field(json="GetterOptions")] = {}
    headers: Annotated[dict[str, str], Field(json="GetterHeaders")] = {}
    insecure: Annotated[bool, Field(json="GetterInsecure")] = False
    chown: Annotated[bool, Field(unset="zero")] = False


class ChangeScript(Block, frozen=True, kw_only=True):
    command: str
    args: Annotated[tuple[str, ...], Field(unset="default")] = ()
    timeout: Annotated[float, Field(duration=True, unset="default")] = 5.0
    fail_on_error: Annotated[bool, Field(unset="default")] = False


class Wait(Block, frozen=True, kw_only=True):
    min: Duration = 5.0
    max: Duration = 240.0


class Template(Block, frozen=True, kw_only=True):
    data: Annotated[str, Field(json="EmbeddedTmpl")] = ""
    source: Annotated[str, Field(json="SourcePath")] = ""
    destination: Annotated[str, Field(json="DestPath")]
    env: Annotated[bool, Field(json="Envvars")] = False
    perms: Annotated[str, Field(unset="default")] = "0644"
    uid: Annotated[int | None, Field(minimum=-1)] = None
    gid: Annotated[int | None, Field(minimum=-1)] = None
    left_delimiter: Annotated[str, Field(json="LeftDelim")] = "{{"
    right_delimiter: Annotated[str, Field(json="RightDelim")] = "}}"
    error_on_missing_key: Annotated[bool, Field(json="ErrMissingKey", unset="default")] = False
    change_mode: Annotated[Literal["restart", "signal", "script", "noop"], Field(unset="default")] = "restart"
    change_signal: str = ""
    change_script: ChangeScript | None = None
    once: bool = False
    splay: Annotated[float, Field(duration=True, unset="default")] = 5.0
    wait: Wait | None = None
    vault_grace: Annotated[float, Field(duration=True, deprecated="it has no effect; remove it")] = 0.0


class DispatchPayload(Block, frozen=True, kw_only=True):
    file: Annotated[str, Field(unset="zero")] = ""
