"""Reading a request's JSON as Go would: names in any case, and null for what is not given."""

from functools import cache
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from roust_gateway.errors import HttpError

MAX_BODY = 8 * 2**20


class Body(msgspec.Struct, rename="pascal", kw_only=True):
    """Fields that it does not declare are ignored, as Nomad's clients add their own options to each body."""


B = TypeVar("B", bound=Body)


async def read_json(request: Request) -> object:
    """No body counts as an empty object."""
    data, announced = bytearray(), int(request.headers.get("content-length", 0))
    if announced <= MAX_BODY:
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_BODY:
                break
    if max(announced, len(data)) > MAX_BODY:
        raise HttpError(413, f"the request's body is over the limit of {MAX_BODY // 2**20} MB; send less")
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HttpError(400, f"the request's body is not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise HttpError(400, "the request's body is nested too deeply; flatten it") from None


def decoded(kind: type[B], value: Any) -> B:
    if isinstance(value, dict):
        names = _names_of(kind)
        value = {names.get(key.lower(), key): item for key, item in value.items() if item is not None}
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise HttpError(400, f"the request's body is wrong: {error}") from None


@cache
def _names_of(kind: type[Body]) -> dict[str, str]:
    return {name.lower(): name for name in kind.__struct_encode_fields__}
