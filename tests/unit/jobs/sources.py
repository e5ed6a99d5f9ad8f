"""Small job files, and ways to read them."""

import pytest

from roust_protocol.errors import SpecError
from roust_protocol.hcl import read_job
from roust_protocol.model.declaration import declared_fields

SOLO_TASK = 'task solo {\ndriver = "raw_exec"\nconfig { command = "true" }\n}'


def source(*, top="", job="", group="", task="", config=""):
    """One-line pieces fall on lines 1, 3, 5, 8 and 11."""
    return f"""{top}
job "web" {{
  {job}
  group "g" {{
    {group}
    task "t" {{
      driver = "raw_exec"
      {task}
      config {{
        command = "true"
        {config}
      }}
    }}
  }}
}}
"""


def read(text, **options):
    return read_job(text, filename="web.nomad", **options).job


def refusals(text, **options):
    with pytest.raises(SpecError) as caught:
        read(text, **options)
    return [str(problem) for problem in caught.value.problems]


def blocks_within(kind, follow):
    """The block, and those that it holds through the fields to follow, each once."""
    inner = (declared.block for declared in declared_fields(kind) if declared.block and follow(declared))
    return list(dict.fromkeys([kind, *(found for block in inner for found in blocks_within(block, follow))]))


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value
