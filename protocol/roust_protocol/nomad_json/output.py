"""A job as `nomad job run -output` prints it: what was written, and a blank for every other key."""

from typing import Any, Literal

from roust_protocol.model.declaration import Block, Declared
from roust_protocol.nomad_json.keys import EXTRAS, Document, fields_by_key

_ZEROS: dict[Any, object] = {str: "", Literal: "", int: 0, float: 0, bool: False}


def with_blanks(kind: type[Block], written: Document) -> Document:
    """For a document that decodes without errors."""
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


def _inner(declared: Declared, value: Any) -> Any:
    if not (kind := declared.block):
        return value
    if declared.field.keyed:
        return {label: with_blanks(kind, member) for label, member in value.items()}
    return (
        [with_blanks(kind, item) for item in value] if declared.origin is tuple else with_blanks(kind, value)
    )
