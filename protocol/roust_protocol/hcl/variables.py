"""Variables: what a job file declares, and the values given to them from outside."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from roust_protocol.errors import Problem, SpecError, quoted
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import convert, type_of
from roust_protocol.hcl.evaluator import Declared, Evaluator
from roust_protocol.hcl.names import check_labels, plain_attributes, unknown_name
from roust_protocol.hcl.parser import parse_file, parse_value
from roust_protocol.hcl.source import Place, blaming, collecting
from roust_protocol.hcl.syntax import Attribute, Body, Constant, Expression, references
from roust_protocol.hcl.type_expressions import read_type
from roust_protocol.hcl.values import ANY, NUMBER, STRING, Type, Value, as_map

_ENVIRONMENT_PREFIX = "NOMAD_VAR_"
_SETTINGS = ("type", "default", "description")
_RULE_SETTINGS = ("condition", "error_message")

_Given = Attribute[Expression] | Attribute[str]  # text is read once the variable's type is known


class _Variable(Struct, frozen=True):
    place: Place
    settings: dict[str, Attribute[Expression]]
    rules: list[Body[Expression]] = []


def resolve_variables(
    file: Body[Expression],
    flags: Mapping[str, str],
    files: Sequence[tuple[str, str]],  # the name and text of each
    environ: Mapping[str, str],
    evaluator: Evaluator,
    problems: list[Problem],
) -> Declared:
    declared: dict[str, _Variable] = {}
    for name, variable in _declarations(file, problems):
        if (first := declared.setdefault(name, variable)) is not variable:
            cause = f"variable {quoted(name)} is already declared on line {first.place.line}"
            problems.append(variable.place.problem(cause, "remove one of them"))

    # From the weakest source to the strongest.
    given: dict[str, _Given] = {}
    for name in declared:
        if (key := _ENVIRONMENT_PREFIX + name) in environ:
            given[name] = Attribute(Place(key), environ[key])
    for filename, text in files:
        given |= _read_variable_file(text, Place(filename), evaluator.budget, problems)
    for name, text in flags.items():
        given[name] = Attribute(Place(f"--var {quoted(name)[1:-1]}"), text)

    for name, setting in given.items():
        if name not in declared:
            cause = f"{file.place} declares no variable {quoted(name)}"
            problems.append(
                setting.place.problem(cause, evaluator.closest(name, declared) or "declare it there")
            )

    values = Declared()
    for name, variable in declared.items():
        try:
            values[name] = value = _resolve(name, variable, given.get(name), evaluator)
        except SpecError as error:
            values[name] = error
            problems += error.problems
            continue
        for rule in variable.rules:
            with collecting(problems):
                _validate(
                    name, value, (given.get(name) or variable.settings["default"]).place, rule, evaluator
                )
    return values


def _declarations(file: Body[Expression], problems: list[Problem]) -> Iterator[tuple[str, _Variable]]:
    for block in file.blocks:
        if block.type == "variables":
            for name, default in plain_attributes(block, problems).items():
                yield name, _Variable(default.place, {"default": default})
        elif block.type == "variable":
            rules = [inner for inner in block.blocks if inner.type == "validation"]
            problems += _strangers(block, _SETTINGS, "validation")
            check_labels(block, 1, problems)
            if block.labels:
                yield block.labels[0], _Variable(block.place, block.attributes, rules)


def _strangers(block: Body[Expression], settings: Sequence[str], *blocks: str) -> list[Problem]:
    places = [(name, a.place) for name, a in block.attributes.items() if name not in settings]
    places += [(inner.type, inner.place) for inner in block.blocks if inner.type not in blocks]
    return [
        place.problem(f"{quoted(name)} is a block", f'write {name} {{ ... }}, with no "="')
        if name in blocks
        else unknown_name(name, block.type, [*settings, *blocks], place)
        for name, place in places
    ]


def _resolve(name: str, variable: _Variable, given: _Given | None, evaluator: Evaluator) -> Value:
    def converted(place: Place, expression: Expression, wanted: Type, note: str = "") -> Value:
        value = evaluator.value(expression, {})
        with blaming(place, f"variable {quoted(name)}{note}"):
            evaluator.budget.weigh(value)
            return convert(value, wanted)

    if not name.replace("-", "_").isidentifier() or name[0] == "-":
        raise variable.place.error(f"{quoted(name)} is not a name", "use letters, digits, _ and -")
    if description := variable.settings.get("description"):
        converted(description.place, description.value, STRING)
    stated, default = variable.settings.get("type"), variable.settings.get("default")
    wanted = read_type(stated.value, evaluator.budget, exact=True) if stated else ANY
    if default:
        value = converted(default.place, default.value, wanted)
        if not given:
            return value
        wanted = wanted if stated else type_of(value)
    if not given:
        cure = f"give it a default, pass --var {name}=VALUE, or set {_ENVIRONMENT_PREFIX}{name}"
        raise variable.place.error(f"variable {quoted(name)} has no value", cure)
    if not isinstance(given.value, str):
        expression = given.value
    elif wanted in (STRING, NUMBER) or not (stated or default):
        expression = Constant(given.place, given.value)
    else:
        expression = parse_value(given.value, given.place)
    return converted(given.place, expression, wanted, "" if stated else ", which has its default's type")


def _validate(name: str, value: Value, source: Place, rule: Body[Expression], evaluator: Evaluator) -> None:
    faults = _strangers(rule, _RULE_SETTINGS)
    check_labels(rule, 0, faults)
    missing = [setting for setting in _RULE_SETTINGS if setting not in rule.attributes]
    if faults := faults or [rule.place.problem(f"validation has no {each}", "set it") for each in missing]:
        raise SpecError(faults)
    condition, message = (rule.attributes[setting].value for setting in _RULE_SETTINGS)
    used = {(each.root, *each.keys[:1]) for each in references(condition) if each.root in ("var", "local")}
    if used != {("var", name)}:
        cause = f"this condition must use var.{name}, and no other variable or local"
        raise condition.place.error(cause, "check each variable in its own block")
    words = " ".join(evaluator.string(message, {}, "error_message").split())
    if words[:1].islower() or not words.endswith((".", "?", "!")):
        raise message.place.error(
            "error_message is not a sentence", "begin with a capital, and end with . ? or !"
        )
    if not evaluator.holds(condition, {"var": Declared({name: value})}):
        raise source.error(f"variable {quoted(name)} fails the validation at {rule.place}", words)


def _read_variable_file(
    text: str, place: Place, budget: Budget, problems: list[Problem]
) -> dict[str, Attribute[Expression]]:
    if not place.file.lower().endswith(".json"):
        return plain_attributes(parse_file(text, place.file, problems), problems)
    from roust_protocol.hcl.functions.encoding import jsondecode

    with blaming(place, "JSON"):
        values = as_map(jsondecode(text, budget=budget))
    values.pop("//", None)  # a comment
    return {name: Attribute(place, Constant(place, value)) for name, value in values.items()}
