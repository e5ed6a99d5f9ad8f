"""Job files, as commands take them: a path or `-`, with variables from flags, files and the environment."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import click

from roust_cli.namespaces import is_namespace_given, namespace_option
from roust_cli.terminal import warn
from roust_protocol.errors import RoustError, did_you_mean
from roust_protocol.model.job import Job

Function = TypeVar("Function", bound=Callable[..., object])

_file = click.argument("file", type=Path)
_variables = click.option("--var", multiple=True, metavar="NAME=VALUE", help="Set a variable.")
_variable_files = click.option(
    "--var-file", multiple=True, type=Path, metavar="FILE", help="Read variables from a file."
)


def job_file_options(function: Function) -> Function:
    return _file(_variables(_variable_files(namespace_option(function))))


def read_job_file(file: Path, var: Sequence[str], var_file: Sequence[Path], namespace: str) -> Job:
    """Prints its warnings. The namespace is for a job whose file names none."""
    from roust_protocol.hcl import read_job

    read = read_job(
        _text(file),
        filename="<stdin>" if file == Path("-") else str(file),
        variables=dict(map(_assignment, var)),
        variable_files=var_file,
        environ=os.environ,
        namespace=namespace,
    )
    for warning in read.warnings:
        warn(warning)
    if namespace != read.job.namespace and is_namespace_given():
        raise RoustError(f'{file}: the job is in namespace "{read.job.namespace}"; leave --namespace out')
    return read.job


def write_example(file: Path) -> None:
    try:
        with file.open("xb") as new:
            new.write(Path(__file__).with_name("example.nomad.hcl").read_bytes())
    except FileExistsError:
        raise RoustError(f"{file} exists, and was left as it is; give another name") from None
    except OSError as error:
        raise RoustError(f"cannot write {file}: {error.strerror}") from None


def _text(file: Path) -> str:
    from roust_protocol.hcl.source import read_text

    if file == Path("-"):
        try:
            return sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise RoustError("<stdin>: is not UTF-8 text") from None
    if not os.path.exists(file) and os.path.isdir(file.parent):
        cure = did_you_mean(file.name, (sibling.name for sibling in file.parent.glob("*")))
        raise RoustError(f"{file}: there is no such file; {cure or '`roust job init` writes an example'}")
    return read_text(file)


def _assignment(flag: str) -> tuple[str, str]:
    name, equals, value = flag.partition("=")
    if not (name and equals):
        raise click.UsageError(f'--var takes NAME=VALUE, not "{flag}"')
    return name, value
