"""Nomad's node pool files, in HCL or JSON."""

from pathlib import Path
from typing import Annotated, Literal

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_config
from roust_protocol.hcl.json_file import JsonFile
from roust_protocol.hcl.source import Place, read_text
from roust_protocol.model.declaration import Block, Field
from roust_protocol.model.declared_checks import check_block
from roust_protocol.model.scheduling import NodePool as Pool
from roust_protocol.nomad_json.decoding import Reading, read_block

_ALWAYS_ON = "remove it, as memory_max always works"
_RENEWED = "remove it, as nodes renew their credentials by themselves"


class SchedulerConfig(Block, frozen=True, kw_only=True):
    scheduler_algorithm: Literal["binpack", "spread", "cluster"] = "cluster"
    memory_oversubscription_enabled: Annotated[bool, Field(never=_ALWAYS_ON)] = True


class NodePool(Block, frozen=True, kw_only=True):
    name: Annotated[str, Field(label=True)]
    description: str = ""
    meta: dict[str, str] = {}
    scheduler_config: Annotated[SchedulerConfig, Field(json="SchedulerConfiguration")] = SchedulerConfig()
    node_identity_ttl: Annotated[str, Field(json="NodeIdentityTTL", never=_RENEWED)] = "24h"


class PoolFile(Block, frozen=True, kw_only=True):
    pools: Annotated[tuple[NodePool, ...], Field(hcl="node_pool")] = ()


def load_pool(path: Path) -> Pool:
    """Raises SpecError."""
    pools = (_from_json(path),) if path.suffix == ".json" else load_config(path, PoolFile).pools
    if len(pools) != 1:
        raise Place(str(path)).error(f"has {len(pools)} node_pool blocks", "write exactly one")
    (pool,) = pools
    algorithm = pool.scheduler_config.scheduler_algorithm
    return Pool(pool.name, pool.description, pool.meta, None if algorithm == "cluster" else algorithm)


def _from_json(path: Path) -> NodePool:
    document = JsonFile(read_text(path), str(path)).document
    with Reading() as report:
        pool = read_block(NodePool, document, (), {}, report)
        check_block(NodePool, pool, (), report)
        if not report.errors:
            return pool
    raise SpecError([Place(str(path)).problem(error.cause, error.cure) for error in report.errors])
