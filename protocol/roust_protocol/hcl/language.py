"""The language as a whole: a file's text to a body of plain values.

What stops the reading raises SpecError. Lesser faults are added to `problems`, or stand in the body in
place of the value that they spoil.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from roust_protocol.errors import Problem, SpecError
from roust_protocol.hcl.blocks import evaluate_block
from roust_protocol.hcl.budget import Exhausted
from roust_protocol.hcl.evaluator import Declared, Evaluator, Outcome, Scope
from roust_protocol.hcl.names import plain_attributes, unknown_name
from roust_protocol.hcl.parser import parse_file
from roust_protocol.hcl.source import read_text
from roust_protocol.hcl.syntax import Body, Expression, references
from roust_protocol.hcl.variables import resolve_variables

_TOP_LEVEL = ("job", "variable", "variables", "locals")


def evaluate_job(
    text: str,
    filename: str,
    problems: list[Problem],
    *,
    variables: Mapping[str, str] = {},
    variable_files: Sequence[Path] = (),
    variable_text: str = "",
    environ: Mapping[str, str] = {},
    folder: Path | None = None,
) -> Body[Outcome]:
    """The job block. `variable_text` counts as a last variable file.

    Paths in file() start at `folder`. Without one, the text can learn nothing of this machine.
    """
    file = parse_file(text, filename, problems)
    for name, attribute in file.attributes.items():
        problems.append(attribute.place.problem(f'"{name}" is set outside any block', "move it into the job"))
    local_values: dict[str, Expression] = {}
    for block in file.blocks:
        if block.type == "locals":
            local_values |= {name: a.value for name, a in plain_attributes(block, problems).items()}
        elif block.type not in _TOP_LEVEL:
            problems.append(unknown_name(block.type, "a job file", _TOP_LEVEL, block.place))
    jobs = [block for block in file.blocks if block.type == "job"]
    if not jobs:
        raise file.place.error("holds no job", 'add a job "NAME" { ... } block')
    problems += [
        extra.place.problem("this is a second job", "give it a file of its own") for extra in jobs[1:]
    ]
    with _evaluating(folder) as evaluator:
        texts = [(str(path), read_text(path)) for path in variable_files]
        texts += [("<variables>", variable_text)] if variable_text else []
        values = resolve_variables(file, variables, texts, environ, evaluator, problems)
        scope = _with_locals(values, local_values, evaluator, problems)
        return evaluate_block(jobs[0], evaluator, scope, problems)


def evaluate_config(text: str, filename: str, problems: list[Problem]) -> Body[Outcome]:
    """A file of constants, such as a daemon's settings."""
    with _evaluating(None) as evaluator:
        return evaluate_block(parse_file(text, filename, problems), evaluator, {}, problems)


@contextmanager
def _evaluating(folder: Path | None) -> Iterator[Evaluator]:
    evaluator = Evaluator(folder)
    try:
        yield evaluator
    except Exhausted:
        raise evaluator.out_of_budget() from None


def _with_locals(
    variables: Declared, pending: dict[str, Expression], evaluator: Evaluator, problems: list[Problem]
) -> Scope:
    """Evaluates each local after those that it uses, without recursion, since a chain may be long."""
    values = Declared()
    scope = {"var": variables, "local": values}
    uses = {name: _locals_in(expression) for name, expression in pending.items()}
    started: set[str] = set()
    stack = sorted(pending, key=lambda name: None in uses[name])[::-1]  # local[...] may mean any other
    while stack:
        if (name := stack[-1]) not in pending:
            stack.pop()
        elif name not in started:
            started.add(name)
            for used in (used for used in uses[name] if used and used in pending):
                if used in started:
                    values[used] = pending[used].place.error(
                        f"local.{used} depends on itself", "break the cycle"
                    )
                else:
                    stack.append(used)
        else:
            values[name] = outcome = evaluator.outcome(pending.pop(name), scope)
            if isinstance(outcome, SpecError):
                problems += outcome.problems
    return scope


def _locals_in(expression: Expression) -> list[str | None]:
    """None stands for all the locals, as one value."""
    return [
        str(each.keys[0]) if each.keys else None for each in references(expression) if each.root == "local"
    ]
