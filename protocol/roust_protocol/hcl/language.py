"""The language as a whole: a file's text to a body of plain values.

What stops the reading raises SpecError. Lesser faults are added to `problems`, or stand in the body in
place of the value that they spoil.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from roust_protocol.errors import Problem
from roust_protocol.hcl.evaluator import Evaluator, Outcome, unwrap
from roust_protocol.hcl.names import plain_attributes, unknown_name
from roust_protocol.hcl.parser import parse_file
from roust_protocol.hcl.source import collecting
from roust_protocol.hcl.syntax import Body, Expression
from roust_protocol.hcl.variables import resolve_variables

_TOP_LEVEL = ("job", "variable", "variables", "locals")


def evaluate_job(
    text: str,
    filename: str,
    problems: list[Problem],
    *,
    variables: Mapping[str, str] = {},
    variable_files: Sequence[Path] = (),
    environ: Mapping[str, str] = {},
    folder: Path | None = None,
) -> Body[Outcome]:
    file = parse_file(text, filename, problems)
    values = resolve_variables(file, variables, variable_files, environ, problems)
    for name, attribute in file.attributes.items():
        problems.append(attribute.place.problem(f'"{name}" is set outside any block', "move it into the job"))
    local_values: dict[str, Expression] = {}
    for block in file.blocks:
        if block.type == "locals":
            local_values |= {name: a.value for name, a in plain_attributes(block, problems).items()}
        elif block.type not in _TOP_LEVEL:
            problems.append(unknown_name(block.type, "a job file", _TOP_LEVEL, block.place))

    evaluator = Evaluator({"var": values, "local": local_values})
    for name in local_values:
        with collecting(problems):
            unwrap(evaluator.named("local", name))

    jobs = [block for block in file.blocks if block.type == "job"]
    if not jobs:
        raise file.place.error("holds no job", 'add a job "NAME" { ... } block')
    problems += [
        extra.place.problem("this is a second job", "give it a file of its own") for extra in jobs[1:]
    ]
    return evaluator.body(jobs[0])


def evaluate_config(text: str, filename: str, problems: list[Problem]) -> Body[Outcome]:
    """A file of constants, such as a daemon's settings."""
    return Evaluator().body(parse_file(text, filename, problems))
