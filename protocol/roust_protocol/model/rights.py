"""What a token allows. The capabilities of a namespace have Nomad's names."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from roust_protocol.errors import Refused, did_you_mean, quoted

NAMESPACE = re.compile(r"[A-Za-z0-9-]{1,128}")
EVERY_NAMESPACE = "*"
MAX_NAMESPACES = 1000  # in one token

JobCapability = Literal[
    "list-jobs",
    "read-job",
    "submit-job",
    "scale-job",
    "dispatch-job",
    "read-logs",
    "read-fs",
    "alloc-exec",
    "alloc-lifecycle",
]
ClusterCapability = Literal[
    "node-read", "node-write", "operator-read", "join-node", "join-server", "management"
]
Capability = JobCapability | ClusterCapability

_Namespace = Annotated[str, Meta(pattern=rf"^(\*|{NAMESPACE.pattern})\Z")]
_JobCapabilities = Annotated[tuple[JobCapability, ...], Meta(max_length=len(get_args(JobCapability)))]
_ClusterCapabilities = Annotated[
    tuple[ClusterCapability, ...], Meta(max_length=len(get_args(ClusterCapability)))
]

# Nomad's policies "read" and "write" are shorthands too.
_IN_A_NAMESPACE: dict[str, tuple[JobCapability, ...]] = {
    **{capability: (capability,) for capability in get_args(JobCapability)},
    "read": ("list-jobs", "read-job"),
    "write": get_args(JobCapability),
}
_IN_THE_CLUSTER: dict[str, ClusterCapability] = {name: name for name in get_args(ClusterCapability)}


class Rights(Struct, frozen=True, omit_defaults=True):
    cluster: _ClusterCapabilities = ()
    namespaces: Annotated[dict[_Namespace, _JobCapabilities], Meta(max_length=MAX_NAMESPACES)] = {}

    def __str__(self) -> str:
        in_namespaces = (f"{c}@{name}" for name, granted in self.namespaces.items() for c in granted)
        return " ".join((*self.cluster, *in_namespaces))

    @classmethod
    def parse(cls, grants: Iterable[str]) -> "Rights":
        """From words such as `node-read`, `read-job@prod` or `write@*`. No namespace means `default`."""
        cluster: list[ClusterCapability] = []
        namespaces: dict[str, tuple[JobCapability, ...]] = {}
        for grant in grants:
            name, at, namespace = grant.partition("@")
            if name in _IN_THE_CLUSTER and at:
                raise Refused(f"{name} applies to the whole cluster; write it with no namespace")
            if name in _IN_THE_CLUSTER:
                cluster.append(_IN_THE_CLUSTER[name])
            elif name in _IN_A_NAMESPACE:
                namespace = _checked(namespace) if at else "default"
                namespaces[namespace] = tuple(
                    sorted({*namespaces.get(namespace, ()), *_IN_A_NAMESPACE[name]})
                )
            else:
                known = [*_IN_A_NAMESPACE, *_IN_THE_CLUSTER]
                cure = did_you_mean(name, known) or f"choose from {', '.join(known)}"
                raise Refused(f"there is no capability {quoted(name)}; {cure}")
        return cls(tuple(sorted(set(cluster))), namespaces)

    def allow(self, capability: Capability, namespace: str = "") -> bool:
        if "management" in self.cluster or capability in self.cluster:
            return True
        return any(capability in self.namespaces.get(name, ()) for name in (namespace, EVERY_NAMESPACE))

    def reach(self, namespace: str) -> bool:
        """Whether they allow anything at all in it."""
        return any(self.allow(capability, namespace) for capability in get_args(JobCapability))


def _checked(namespace: str) -> str:
    if namespace != EVERY_NAMESPACE and not NAMESPACE.fullmatch(namespace):
        raise Refused(
            f'{quoted(namespace)} cannot name a namespace; use letters, digits and "-", or "*" for all'
        )
    return namespace
