"""Blocks that roust refuses, and declares only so that `--output` can print the many files that hold them.

Rarer ones are declared as `Any` where they occur, and are refused by `--output` too.
"""

from typing import Annotated, Any

from roust_protocol.model.declaration import Block, Duration, Field


class Vault(Block, frozen=True, kw_only=True):
    role: Annotated[str, Field(unset="zero")] = ""
    cluster: Annotated[str, Field(unset="zero")] = "default"
    namespace: str = ""
    policies: tuple[str, ...] = ()
    env: Annotated[bool, Field(unset="default")] = True
    disable_file: Annotated[bool, Field(unset="default")] = False
    change_mode: Annotated[str, Field(unset="default")] = "restart"
    change_signal: str = "SIGHUP"
    allow_token_expiration: bool = False


class Consul(Block, frozen=True, kw_only=True):
    unset = "zero"

    namespace: str = ""
    cluster: str = "default"
    partition: str = ""


class Identity(Block, frozen=True, kw_only=True):
    unset = "zero"

    name: str = "default"
    aud: Annotated[tuple[str, ...], Field(json="Audience")] = ()
    env: bool = False
    file: bool = False
    filepath: str = ""
    change_mode: str = ""
    change_signal: str = ""
    service_name: str = ""
    ttl: Annotated[float, Field(json="TTL", duration=True)] = 0.0


NOMADS_OWN_IDENTITY = Identity(aud=("nomadproject.io",))  # which its server gives to every task


class CsiPlugin(Block, frozen=True, kw_only=True):
    unset = "zero"

    id: Annotated[str, Field(json="ID")] = ""
    type: str = ""
    mount_dir: str = "/csi"
    stage_publish_base_dir: str = "/local/csi"
    health_timeout: Duration = 30.0


class Scaling(Block, frozen=True, kw_only=True):
    type: Annotated[str, Field(hcl="scaling type", unset="default")] = "horizontal"
    enabled: bool = True
    min: int | None = None
    max: int | None = None
    policy: dict[str, Any] = {}
