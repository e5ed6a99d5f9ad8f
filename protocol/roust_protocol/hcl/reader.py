"""From a file to a job that has passed validation, or to a daemon's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from roust_protocol.errors import Problem, SpecError
from roust_protocol.hcl.decoder import B, Decoder
from roust_protocol.hcl.evaluator import Evaluator, Outcome, unwrap
from roust_protocol.hcl.names import plain_attributes, unknown_name
from roust_protocol.hcl.parser import parse_file
from roust_protocol.hcl.source import collecting, read_text
from roust_protocol.hcl.syntax import Attribute, Body, Expression
from roust_protocol.hcl.variables import resolve_variables
from roust_protocol.model.job import Job

_TOP_LEVEL = ("job", "variable", "variables", "locals")


class JobFile(Struct, frozen=True):
    job: Job
    warnings: list[Problem]


def load_job(
    path: Path,
    *,
    variables: Mapping[str, str] = {},
    variable_files: Sequence[Path] = (),
    environ: Mapping[str, str] = {},
    namespace: str = "default",
) -> JobFile:
    """`read_job` for a file on disk."""
    text = read_text(path)
    return read_job(
        text,
        filename=str(path),
        variables=variables,
        variable_files=variable_files,
        environ=environ,
        namespace=namespace,
    )


def read_job(
    text: str,
    *,
    filename: str,
    variables: Mapping[str, str] = {},
    variable_files: Sequence[Path] = (),
    environ: Mapping[str, str] = {},
    namespace: str = "default",
) -> JobFile:
    """Raises one SpecError with every problem found, each at its `file:line`.

    `variables` override `variable_files`, which override the NOMAD_VAR_* entries of `environ`. The
    `namespace` is for a job that names none.
    """
    problems: list[Problem] = []
    with collecting(problems):
        file = parse_file(text, filename, problems)
        values = resolve_variables(file, variables, variable_files, environ, problems)
        decoder = Decoder(problems)
        body = _evaluate_job(file, values, problems)
        body.attributes.setdefault("namespace", Attribute(body.place, namespace))
        job = decoder.decode_job(body)
        if not problems:
            return JobFile(job, decoder.warnings)
    raise SpecError(sorted(dict.fromkeys(problems), key=_position))


def load_config(path: Path, kind: type[B]) -> B:
    """Raises SpecError."""
    problems: list[Problem] = []
    with collecting(problems):
        file = parse_file(read_text(path), str(path), problems)
        body = Evaluator().body(structs.replace(file, type="the config file"))
        config = Decoder(problems).decode_config(kind, body)
        if not problems:
            return config
    raise SpecError(sorted(dict.fromkeys(problems), key=_position))


def _evaluate_job(
    file: Body[Expression], variables: dict[str, Outcome], problems: list[Problem]
) -> Body[Outcome]:
    for name, attribute in file.attributes.items():
        problems.append(attribute.place.problem(f'"{name}" is set outside any block', "move it into the job"))
    local_values: dict[str, Expression] = {}
    for block in file.blocks:
        if block.type == "locals":
            local_values |= {name: a.value for name, a in plain_attributes(block, problems).items()}
        elif block.type not in _TOP_LEVEL:
            problems.append(unknown_name(block.type, "a job file", _TOP_LEVEL, block.place))

    evaluator = Evaluator({"var": variables, "local": local_values})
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


def _position(problem: Problem) -> tuple[str, int]:
    file, _, line = problem.where.rpartition(":")
    return (file, int(line)) if line.isdecimal() else (problem.where, 0)
