"""Rights, in the terms of `token create`."""

from typing import get_args

from roust_protocol.model.members import JOIN_TTL
from roust_protocol.model.rights import JobCapability, Rights

JOIN_TTLS = {f"join-{machine}": ttl for machine, ttl in JOIN_TTL.items()}


def grants_of(rights: Rights) -> str:
    """As `--allow` takes them, with the shorthand for all of a namespace's."""
    in_namespaces = (
        f"{grant}@{namespace}"
        for namespace, granted in rights.namespaces.items()
        for grant in (("write",) if set(granted) == set(get_args(JobCapability)) else granted)
    )
    return " ".join((*rights.cluster, *in_namespaces))


def only_joins(rights: Rights) -> bool:
    return not rights.namespaces and all(capability in JOIN_TTLS for capability in rights.cluster)
