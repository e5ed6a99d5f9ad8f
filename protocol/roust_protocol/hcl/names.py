"""What to say about a name or label that a block does not take."""

from collections.abc import Collection

from roust_protocol.errors import Problem, did_you_mean, quoted
from roust_protocol.hcl.source import Place
from roust_protocol.hcl.syntax import Attribute, Body, T

# What Nomad takes in each block and roust does not. A name that the model declares is never looked up here.
_ONLY_IN_NOMAD = {
    "variable": "validation",
    "job": "affinity all_at_once constraint multiregion parameterized periodic secret spread ui vault",
    "group": "affinity constraint consul max_client_disconnect network prevent_reschedule_on_lost scaling "
    "secret service shutdown_delay spread stop_after_client_disconnect vault volume",
    "task": "action affinity artifact constraint consul csi_plugin dispatch_payload identity kind leader "
    "lifecycle scaling schedule secret service shutdown_delay template user vault volume_mount",
    "resources": "cores device disk memory_max network numa secrets",
    "config": "cgroup_v1_override cgroup_v2_override oom_score_adj",
    "logs": "enabled",
    "restart": "render_templates",
    "update": "auto_promote auto_revert canary progress_deadline",
    "ephemeral_disk": "migrate sticky",
}


def unknown_name(name: str, block: str, known: Collection[str], place: Place) -> Problem:
    in_nomad = _ONLY_IN_NOMAD.get(block, "").split()
    if name == "dynamic":
        return place.problem('"dynamic" blocks are not supported', "write each block out")
    if name in in_nomad:
        return place.problem(f"{quoted(name)} in {block} is not supported", "remove it")
    if name in known:
        return place.problem(f"{quoted(name)} is not a block", f"write {name} = ...")
    cure = did_you_mean(name, [*known, *in_nomad]) or "it takes " + ", ".join(known)
    return place.problem(f"{block} has nothing named {quoted(name)}", cure)


def check_labels(block: Body[T], wanted: int, problems: list[Problem]) -> None:
    if len(block.labels) != wanted:
        cause = f"{block.type} takes {'one label' if wanted else 'no label'}"
        problems.append(block.place.problem(cause, "write " + block.type + ' "NAME"' * wanted + " { ... }"))


def plain_attributes(block: Body[T], problems: list[Problem]) -> dict[str, Attribute[T]]:
    """The content of a block whose names are the user's own, such as env or locals."""
    check_labels(block, 0, problems)
    problems += [unknown_name(inner.type, "", [inner.type], inner.place) for inner in block.blocks]
    return block.attributes
