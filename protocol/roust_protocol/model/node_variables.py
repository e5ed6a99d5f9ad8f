"""What `${node.*}`, `${attr.*}` and `${meta.*}` stand for, in placement and in a task's environment."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from roust_protocol.model.ids import node_id

if TYPE_CHECKING:
    from roust_protocol.model.records import Fingerprint

_Reader = Callable[[str, "Fingerprint"], str | None]

BUILT_IN: dict[str, Callable[[str, "Fingerprint"], str]] = {
    "node.unique.id": lambda name, _: node_id(name),
    "node.unique.name": lambda name, _: name,
    "node.datacenter": lambda _, node: node.datacenter,
    "node.class": lambda _, node: node.node_class,
    "node.pool": lambda _, node: node.pool,
    "node.region": lambda _, __: "global",
}


def node_variables(name: str, node: "Fingerprint") -> dict[str, str]:
    return {
        **{variable: read(name, node) for variable, read in BUILT_IN.items()},
        **{f"attr.{key}": value for key, value in node.attributes.items()},
        **{f"meta.{key}": value for key, value in node.meta.items()},
    }


def variable_in(operand: str) -> str | None:
    """An operand is one whole reference, or else plain text."""
    return operand[2:-1].strip() if operand.startswith("${") and operand.endswith("}") else None


def reader_of(operand: str) -> _Reader:
    """Gives an operand's value from a node's name and fingerprint, or None if the node lacks it."""
    if (variable := variable_in(operand)) is None:
        return lambda _, __: operand
    match variable.split(".", 1):
        case ["attr", key]:
            return lambda _, node: node.attributes.get(key)
        case ["meta", key]:
            return lambda _, node: node.meta.get(key)
    return BUILT_IN.get(variable, lambda _, __: None)
