"""The node's meta: what its config says, under what operators have applied since."""

import re
from collections.abc import Mapping
from itertools import islice

from roust_protocol.errors import Refused, quoted
from roust_protocol.node_requests import MAX_LABELS

Dynamic = dict[str, str | None]  # None hides a key of the config

_KEY = re.compile(r"[\w-]+(\.[\w-]+)*")  # what `${meta.KEY}` can name


def effective(static: Mapping[str, str], dynamic: Dynamic) -> dict[str, str]:
    """The config may have grown since. The leader would drop every Hello that had too many keys."""
    return dict(islice(_merged(static, dynamic).items(), MAX_LABELS))


def applied(static: Mapping[str, str], dynamic: Dynamic, changes: Dynamic) -> Dynamic:
    for key, value in changes.items():
        if value is not None and not _KEY.fullmatch(key):
            raise Refused(
                f'{quoted(key)} cannot be a meta key; use letters, digits, "_" and "-", joined by dots'
            )
    result = {key: value for key, value in (dynamic | changes).items() if value is not None or key in static}
    if (count := len(_merged(static, result))) > MAX_LABELS:
        raise Refused(f"the node would have {count} meta keys, and the limit is {MAX_LABELS}; unset some")
    return result


def _merged(static: Mapping[str, str], dynamic: Dynamic) -> dict[str, str]:
    return {key: value for key, value in {**static, **dynamic}.items() if value is not None}
