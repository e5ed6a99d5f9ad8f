"""Job files, as commands take them: a path or `-`, with variables from flags, files and the environment."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from roust_cli.namespaces import is_namespace_given, namespace_option
from roust_cli.parsing import assignments
from roust_cli.terminal import warn
from roust_protocol.errors import RoustError, did_you_mean, quoted

if TYPE_CHECKING:
    from roust_protocol.hcl.reader import Inputs, JobFile

_STDIN = Path("-")


class GivenFile(NamedTuple):
    path: Path
    variables: dict[str, str]
    variable_files: tuple[Path, ...]
    namespace: str  # for a job that names none

    def read(self) -> "JobFile":
        """Prints its warnings."""
        from roust_protocol.hcl import read_job

        file = read_job(_text(self.path), filename=self._name, namespace=self.namespace, **self._inputs)
        for warning in file.warnings:
            warn(warning)
        self._check_namespace(file.job.namespace)
        return file

    def as_nomad_json(self) -> dict[str, Any]:
        """As it is written, even if roust cannot run it."""
        from roust_protocol.hcl import output_job

        document = output_job(_text(self.path), filename=self._name, **self._inputs)
        if is_namespace_given():
            self._check_namespace(document["Job"]["Namespace"] or self.namespace)
            document["Job"]["Namespace"] = self.namespace
        return document

    def _check_namespace(self, own: str) -> None:
        if own != self.namespace and is_namespace_given():
            raise RoustError(f"{self._name}: the job is in namespace {quoted(own)}; leave --namespace out")

    @property
    def _name(self) -> str:
        return "<stdin>" if self.path == _STDIN else str(self.path)

    @property
    def _inputs(self) -> "Inputs":
        return {
            "variables": self.variables,
            "variable_files": self.variable_files,
            "environ": os.environ,
            "folder": Path(),  # as in Nomad, and not the file's own
        }


def takes_job_file(function: Callable[..., object]) -> Callable[..., object]:
    """Its first argument is then a GivenFile."""

    @click.argument("file", type=Path)
    @click.option(
        "--var", multiple=True, metavar="NAME=VALUE", help="Set a variable, as $NOMAD_VAR_NAME does."
    )
    @click.option("--var-file", multiple=True, type=Path, metavar="FILE", help="Read variables from a file.")
    @click.option(
        "--json", is_flag=True, expose_value=False, hidden=True
    )  # Nomad's; JSON is told by its look
    @namespace_option
    @wraps(function)
    def command(
        file: Path, var: tuple[str, ...], var_file: tuple[Path, ...], namespace: str, **others: object
    ) -> object:
        return function(GivenFile(file, assignments("--var", var), var_file, namespace), **others)

    return command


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

    if file == _STDIN:
        return read_text(None)
    if not os.path.exists(file) and os.path.isdir(file.parent):
        cure = did_you_mean(file.name, (sibling.name for sibling in file.parent.glob("*")))
        raise RoustError(f"{file}: there is no such file; {cure or '`roust job init` writes an example'}")
    return read_text(file)
