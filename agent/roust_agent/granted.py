"""The variables that tell a task what it has been given."""

from roust_protocol.model.inventory import Grant, HeldPort, Inventory
from roust_protocol.model.job import Task
from roust_protocol.model.resource_rules import as_variable


def resource_variables(task: Task, grant: Grant | None, inventory: Inventory) -> dict[str, str]:
    resources, grant = task.resources, grant or Grant()
    cores = grant.cores.get(task.name, ())
    env = {
        "NOMAD_CPU_LIMIT": str(len(cores) * inventory.core_mhz or resources.cpu),
        "NOMAD_MEMORY_LIMIT": str(resources.memory),
    }
    if cores:
        env["NOMAD_CPU_CORES"] = ",".join(map(str, cores))
    if resources.memory_max:
        env["NOMAD_MEMORY_MAX_LIMIT"] = str(resources.memory_max)
    for port in grant.ports:
        env |= _of_port(port)
    return env | _of_devices(task.name, grant, inventory)


def _of_port(port: HeldPort) -> dict[str, str]:
    is_v6, inner = ":" in port.address, str(port.to if port.to > 0 else port.number)
    endpoint = f"[{port.address}]:{port.number}" if is_v6 else f"{port.address}:{port.number}"
    values = {
        **dict.fromkeys(("PORT", "ALLOC_PORT"), inner),
        **dict.fromkeys(("IP", "HOST_IP"), port.address),
        **dict.fromkeys(("ADDR", "HOST_ADDR"), endpoint),
        "HOST_PORT": str(port.number),
    }
    # Nomad writes some of these with the label as it is, and some with "_" for "-" and the like.
    labels = (as_variable(port.label), port.label.replace("=", "_"))
    return {f"NOMAD_{name}_{label}": value for label in labels for name, value in values.items()}


def _of_devices(task: str, grant: Grant, inventory: Inventory) -> dict[str, str]:
    """A group's variable is empty for other tasks: to CUDA, one that is not set means every GPU."""
    ids: dict[str, list[str]] = {group.variable: [] for group in inventory.devices}
    for held in grant.devices:
        for variable in (
            {f"ROUST_DEVICES_{as_variable(held.type)}", held.variable} if held.task == task else ()
        ):
            ids.setdefault(variable, []).extend(held.ids)
    return {variable: ",".join(ids[variable]) for variable in sorted(ids) if variable}
