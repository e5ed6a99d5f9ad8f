"""From a file to a job that has passed validation, to Nomad's JSON for it, or to a daemon's settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from msgspec import Struct, json, structs

from roust_protocol.errors import Problem, SpecError
from roust_protocol.hcl.decoder import Decoder
from roust_protocol.hcl.json_file import JsonFile, is_json
from roust_protocol.hcl.language import evaluate_config, evaluate_job
from roust_protocol.hcl.source import Place, collecting, read_text
from roust_protocol.model.declared_checks import check_block
from roust_protocol.model.findings import FieldPath, Finding
from roust_protocol.model.job import Job
from roust_protocol.model.records import JobSource
from roust_protocol.model.validation import examine_job
from roust_protocol.nomad_json.decoding import B, Reading, read_block, read_job_document
from roust_protocol.nomad_json.keys import Document, path_text
from roust_protocol.nomad_json.output import with_blanks, with_defaults


class Inputs(TypedDict, total=False):
    """What a job file may draw on. `variables` override `variable_files`, which override `environ`."""

    variables: Mapping[str, str]
    variable_files: Sequence[Path]
    variable_text: str  # counts as a last variable file
    environ: Mapping[str, str]  # only its NOMAD_VAR_* entries are read
    folder: Path | None  # where file() and its kin read from; without it they are refused


class JobFile(Struct, frozen=True):
    job: Job
    warnings: list[Problem]
    source: JobSource


class _Draft(Struct, frozen=True):
    """A job as it was written, in either format."""

    document: Document
    job: Job
    place_of: Callable[[FieldPath], Place]
    failed: set[FieldPath]
    warnings: list[Problem]


def load_job(path: Path, *, namespace: str = "default", **inputs: Unpack[Inputs]) -> JobFile:
    """`read_job` for a file on disk."""
    inputs.setdefault("folder", Path())  # as in Nomad
    return read_job(read_text(path), filename=str(path), namespace=namespace, **inputs)


def read_job(text: str, *, filename: str, namespace: str = "default", **inputs: Unpack[Inputs]) -> JobFile:
    """Reads HCL or Nomad's job JSON. Raises one SpecError with every problem found, each at its `file:line`.

    The `namespace` is for a job that names none.
    """
    problems: list[Problem] = []
    with collecting(problems):
        draft = _draft(text, filename, namespace, inputs, problems)
        report = examine_job(draft.job)
        problems += _located(_beyond_doubt(report.errors, draft.failed), draft.place_of)
        if not problems:
            warnings = draft.warnings + _located(report.warnings, draft.place_of)
            return JobFile(draft.job, warnings, _source(text, inputs))
    raise _in_order(problems)


def output_job(text: str, *, filename: str, **inputs: Unpack[Inputs]) -> Document:
    """What `nomad job run -output` prints. The job is not validated. Raises SpecError."""
    problems: list[Problem] = []
    with collecting(problems):
        draft = _draft(text, filename, "default", inputs, problems)
        if not problems:
            return _printable({"Job": with_blanks(Job, draft.document)}, Place(filename))
    raise _in_order(problems)


def parse_job(text: str, *, variables: str = "", canonicalize: bool = False) -> Document:
    """What `/v1/jobs/parse` returns. `variables` is the text of a variable file. It reads no files."""
    data: Document = output_job(text, filename="input.hcl", variable_text=variables)["Job"]
    return with_defaults(data) if canonicalize else data


def load_config(path: Path, kind: type[B]) -> B:
    """Raises SpecError."""
    problems: list[Problem] = []
    with collecting(problems):
        body = evaluate_config(read_text(path), str(path), problems)
        decoder = Decoder(problems)
        document = decoder.block(kind, structs.replace(body, type="the config file"))
        with Reading() as report:
            config = read_block(kind, document, (), {}, report)
            check_block(kind, config, (), report)
        problems += _located(report.errors, decoder.place_of)
        if not problems:
            return config
    raise _in_order(problems)


def _draft(text: str, filename: str, namespace: str, inputs: Inputs, problems: list[Problem]) -> _Draft:
    decoder = Decoder(problems)
    place_of: Callable[[FieldPath], Place] = decoder.place_of
    if not is_json(text):
        document = decoder.block(Job, evaluate_job(text, filename, problems, **inputs))
    elif any(map(inputs.get, ("variables", "variable_files", "variable_text"))):
        raise Place(filename).error("is JSON, which has no variables", "leave --var and --var-file out")
    else:
        file = JsonFile(text, filename)
        document, place_of = file.document, file.place_of
    job = None
    with Reading() as report:
        job = read_job_document(document, namespace, report)
    named = [error._replace(cause=f"{path_text(error.path)}: {error.cause}") for error in report.errors]
    if job is None:
        raise SpecError(_located(named, place_of))
    problems += _located(named, place_of)
    return _Draft(document, job, place_of, decoder.failed | {e.path for e in named}, decoder.warnings)


def _printable(document: Document, file: Place) -> Document:
    try:
        json.encode(document)
    except UnicodeEncodeError as error:
        cause = f"holds U+{ord(error.object[error.start]):04X}, which is half of a character"
        raise file.error(cause, "remove it") from None
    return document


def _source(text: str, inputs: Inputs) -> JobSource:
    if is_json(text):
        return JobSource(text, "json")
    # A pipe has been read by now, and cannot be read again.
    texts = [read_text(path) for path in inputs.get("variable_files", ()) if path.is_file()]
    files = "\n".join(filter(None, [*texts, inputs.get("variable_text")]))
    return JobSource(text, "hcl2", dict(inputs.get("variables", {})), files)


def _beyond_doubt(errors: list[Finding], failed: set[FieldPath]) -> list[Finding]:
    """A field that failed was left at its default, so what is said of it or its blocks may be false."""
    doubtful = {path[:end] for path in failed for end in range(len(path) + 1)}
    return [e for e in errors if e.level == "lacking" or not (e.path in doubtful or e.path[:-1] in failed)]


def _located(findings: Iterable[Finding], place_of: Callable[[FieldPath], Place]) -> list[Problem]:
    return [Problem(str(place_of(found.path)), found.cause, found.cure, found.path) for found in findings]


def _in_order(problems: list[Problem]) -> SpecError:
    """One line may be at fault in many places, as a dynamic block is."""
    return SpecError(sorted({str(problem): problem for problem in problems}.values(), key=_position))


def _position(problem: Problem) -> tuple[str, int]:
    file, _, line = problem.where.rpartition(":")
    return (file, int(line)) if line.isdecimal() else (problem.where, 0)
