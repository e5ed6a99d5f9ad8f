"""Job files, read as the command line reads them, and what differs between two jobs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import json

from roust.context import usual_namespace
from roust_protocol import hcl
from roust_protocol.diffs import Diff, FieldDiff, Written
from roust_protocol.hcl import JobFile
from roust_protocol.job_diff import diff_jobs

__all__ = ["Diff", "FieldDiff", "JobFile", "Written", "diff_jobs", "load_job"]


def load_job(
    path: str | os.PathLike[str],
    *,
    variables: Mapping[str, object] = {},
    variable_files: Sequence[str | os.PathLike[str]] = (),
    namespace: str | None = None,
) -> JobFile:
    """HCL, or Nomad's JSON. Raises one SpecError with all that is wrong.

    `variables` override `variable_files`, which override $NOMAD_VAR_*. The `namespace` is for a file that
    names none, and is by default $ROUST_NAMESPACE.
    """
    if isinstance(variable_files, str):
        raise TypeError(f"variable_files takes a list; write [{variable_files!r}]")
    return hcl.load_job(
        Path(path),
        variables={
            name: v if isinstance(v, str) else json.encode(v).decode() for name, v in variables.items()
        },
        variable_files=list(map(Path, variable_files)),
        environ=os.environ,
        folder=Path(),
        namespace=namespace or usual_namespace(),
    )
