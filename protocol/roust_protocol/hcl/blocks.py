"""A block of expressions to a block of values, with its dynamic blocks written out."""

from collections.abc import Iterator

from roust_protocol.errors import Problem, SpecError
from roust_protocol.hcl.evaluator import Evaluator, Outcome, Scope
from roust_protocol.hcl.names import check_labels, unknown_name
from roust_protocol.hcl.source import collecting
from roust_protocol.hcl.syntax import Attribute, Body, Expression, ListOf, MapOf, Reference
from roust_protocol.hcl.values import plain

_DYNAMIC_SETTINGS = ("for_each", "iterator", "labels")
_BLOCK_STEPS = 20  # what it takes to decode one, later


def evaluate_block(
    block: Body[Expression], evaluator: Evaluator, scope: Scope, problems: list[Problem]
) -> Body[Outcome]:
    evaluator.budget.spend(_BLOCK_STEPS)
    evaluator.budget.weigh(block.type, *block.labels, *block.attributes)
    attributes = {
        name: Attribute(
            attribute.place, _outcome(name, attribute, evaluator, scope), isinstance(attribute.value, MapOf)
        )
        for name, attribute in block.attributes.items()
    }
    inner: list[Body[Outcome]] = []
    for child in block.blocks:
        if child.type != "dynamic":
            inner.append(evaluate_block(child, evaluator, scope, problems))
            continue
        with collecting(problems):
            for made, its_scope in _repeated(child, evaluator, scope):
                inner.append(evaluate_block(made, evaluator, its_scope, problems))
    return Body(block.place, block.type, block.labels, attributes, inner)


def _outcome(name: str, attribute: Attribute[Expression], evaluator: Evaluator, scope: Scope) -> Outcome:
    outcome = evaluator.outcome(attribute.value, scope)
    if isinstance(outcome, SpecError):
        return outcome
    try:
        evaluator.budget.weigh(outcome)
    except ValueError as error:
        return attribute.place.error(f"{name}: {error}")
    return plain(outcome)


def _repeated(
    dynamic: Body[Expression], evaluator: Evaluator, scope: Scope
) -> Iterator[tuple[Body[Expression], Scope]]:
    """Each block that a dynamic one stands for, and the scope that holds its iterator."""
    evaluator.budget.spend(_BLOCK_STEPS * (1 + len(dynamic.attributes) + len(dynamic.blocks)))
    _check_shape(dynamic)
    [kind], [content] = dynamic.labels, dynamic.blocks
    iterator, labels, for_each = _iterator(dynamic), _labels(dynamic), dynamic.attributes["for_each"]
    for key, value in evaluator.entries(for_each.value, scope, "for_each"):
        inner = {**scope, iterator: {"key": key, "value": value}}
        named = tuple(evaluator.string(label, inner, "labels") for label in labels)
        yield Body(dynamic.place, kind, named, content.attributes, content.blocks), inner


def _check_shape(dynamic: Body[Expression]) -> None:
    faults = [
        unknown_name(name, "dynamic", _DYNAMIC_SETTINGS, attribute.place)
        for name, attribute in dynamic.attributes.items()
        if name not in _DYNAMIC_SETTINGS
    ]
    check_labels(dynamic, 1, faults)
    if "for_each" not in dynamic.attributes:
        faults.append(dynamic.place.problem("dynamic has no for_each", "set it to a list or a map"))
    if [(block.type, block.labels) for block in dynamic.blocks] != [("content", ())]:
        cure = "put what each block holds in content { ... }, and its labels in labels = [...]"
        faults.append(dynamic.place.problem("dynamic takes one block, named content", cure))
    if faults:
        raise SpecError(faults)


def _iterator(dynamic: Body[Expression]) -> str:
    match dynamic.attributes.get("iterator"):
        case None:
            return dynamic.labels[0]
        case Attribute(_, Reference(_, name, ())):
            return name
    raise dynamic.attributes["iterator"].place.error("iterator is not a name", "write one, with no quotes")


def _labels(dynamic: Body[Expression]) -> list[Expression]:
    match dynamic.attributes.get("labels"):
        case None:
            return []
        case Attribute(_, ListOf(_, labels)):
            return labels
    raise dynamic.attributes["labels"].place.error("labels is not written out", "write labels = [VALUE]")
