"""A job that is only printed, and not validated."""

from typing import Any, Literal

from msgspec import structs, to_builtins

from roust_protocol.model.declaration import Block, Declared
from roust_protocol.model.job import DEFAULT_RESTART, Update
from roust_protocol.nomad_json.decoding import decode_job
from roust_protocol.nomad_json.encoding import encode_block, encode_job
from roust_protocol.nomad_json.keys import EXTRAS, Document, fields_by_key

_ZEROS: dict[Any, object] = {str: "", Literal: "", int: 0, float: 0, bool: False}


def with_blanks(kind: type[Block], written: Document) -> Document:
    """As `nomad job run -output` prints it. The document must decode without errors."""
    given = {key.lower(): value for key, value in written.items() if value is not None}
    data: Document = {}
    for key, declared in fields_by_key(kind).items():
        if key in given:
            data[declared.json] = _inner(declared, given[key])
        elif declared.unset != "absent":
            data[declared.json] = _ZEROS.get(declared.origin) if declared.unset == "zero" else None
    for key, extra in EXTRAS.get(kind, {}).items():
        data[key] = given.get(key.lower(), extra.blank if extra.printed else None)
    return data


def with_defaults(printed: Document) -> Document:
    """As `/v1/jobs/parse` canonicalizes it. Unlike a registered job, it keeps its own policies."""
    job = decode_job(printed)
    data = encode_job(job if job.type in DEFAULT_RESTART else structs.replace(job, type="service"))
    update = job.update or (Update() if job.type in ("service", "system") else None)
    data |= {key: printed[key] for key in ("Reschedule", "Migrate")}
    return data | {"Type": job.type, "Update": update and encode_block(update)}


def _inner(declared: Declared, value: Any) -> Any:
    if not (kind := declared.block):
        return to_builtins(value, order="sorted")  # Nomad sorts the keys of its maps
    if declared.field.keyed:
        return {label: with_blanks(kind, value[label]) for label in sorted(value)}
    return (
        [with_blanks(kind, item) for item in value] if declared.origin is tuple else with_blanks(kind, value)
    )
