"""What to say about a name or label that a block does not take."""

from collections.abc import Collection

from roust_protocol.errors import Problem, did_you_mean, quoted
from roust_protocol.hcl.source import Place
from roust_protocol.hcl.syntax import Attribute, Body, T


def unknown_name(name: str, block: str, known: Collection[str], place: Place) -> Problem:
    if name in known:
        return place.problem(f"{quoted(name)} is not a block", f"write {name} = ...")
    cure = did_you_mean(name, known) or "it takes " + ", ".join(known)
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
