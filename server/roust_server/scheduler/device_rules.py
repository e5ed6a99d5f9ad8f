"""Which devices a request accepts, and which it prefers."""

from roust_protocol.model.inventory import DeviceGroup
from roust_protocol.model.node_variables import variable_in
from roust_protocol.model.operators import EQUAL, UNEQUAL, holds
from roust_protocol.model.placement import Constraint, Device
from roust_protocol.model.quantities import ORDERS, quantity_in
from roust_protocol.model.resource_rules import DEVICE_IDS

_ATTRIBUTE = "device.attr."
_BY_AMOUNT = (*EQUAL, *UNEQUAL, *ORDERS)


def ids_named_by(request: Device) -> set[str]:
    """To a request, all other ids are alike."""
    rules = filter(_is_about_ids, (*request.constraints, *request.affinities))
    return {one for rule in rules for one in (rule.value, *_listed_in(rule))}


def attributes_named_by(request: Device) -> set[str]:
    rules = (*request.constraints, *request.affinities)
    variables = (variable_in(side) or "" for rule in rules for side in (rule.attribute, rule.value))
    return {variable.removeprefix(_ATTRIBUTE) for variable in variables if variable.startswith(_ATTRIBUTE)}


def accepted(request: Device, group: DeviceGroup) -> list[str]:
    """The group's ids that would do, the preferred ones first."""
    names = (group.type, f"{group.vendor}/{group.type}", group.title)
    if request.name not in names:
        return []
    ids = list(group.ids)
    for rule in request.constraints:
        ids = _passing(rule, group, ids)
    for affinity in sorted(filter(_is_about_ids, request.affinities), key=lambda rule: abs(rule.weight)):
        passing = set(_passing(affinity, group, ids))
        ids.sort(key=passing.__contains__, reverse=affinity.weight > 0)
    return ids


def liking(request: Device, group: DeviceGroup, ids: list[str]) -> int:
    """The weights of the affinities that some of these devices meet."""
    return sum(affinity.weight for affinity in request.affinities if _passing(affinity, group, ids))


def _is_about_ids(rule: Constraint) -> bool:
    return variable_in(rule.attribute) == DEVICE_IDS


def _listed_in(rule: Constraint) -> set[str]:
    return {word.strip() for word in rule.value.split(",")}


def _passing(rule: Constraint, group: DeviceGroup, ids: list[str]) -> list[str]:
    if not _is_about_ids(rule):
        return ids if _meets(rule, group, "") else []
    if rule.operator.startswith("set_contains"):
        # The set is that of the whole group, and the devices that it names are the ones that are meant.
        named = _listed_in(rule)
        return [one for one in ids if one in named] if _meets(rule, group, ",".join(group.ids)) else []
    is_wanted = rule.operator in EQUAL
    return [one for one in ids if (one == rule.value) == is_wanted]


def _meets(rule: Constraint, group: DeviceGroup, ids: str) -> bool:
    left, right = _value_of(rule.attribute, group, ids), _value_of(rule.value, group, ids)
    if left and right and rule.operator in _BY_AMOUNT:
        first, second = quantity_in(left), quantity_in(right)
        if first and second and first.measures == second.measures:
            left, right = (f"{quantity.amount.normalize():f}" for quantity in (first, second))
        elif first or second:  # as text, "900 MiB" would be more than "4 GHz"
            return rule.operator in UNEQUAL
    return holds(rule.operator, left, right)


def _value_of(operand: str, group: DeviceGroup, ids: str) -> str | None:
    if (variable := variable_in(operand)) is None:
        return operand
    if variable.startswith(_ATTRIBUTE):
        return group.attributes.get(variable.removeprefix(_ATTRIBUTE))
    own = {"device.vendor": group.vendor, "device.type": group.type, "device.model": group.name}
    return ids if variable == DEVICE_IDS else own.get(variable)
