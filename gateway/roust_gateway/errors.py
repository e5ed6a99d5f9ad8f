"""Errors as Nomad's clients expect them: plain text, which begins with the words that they look for."""

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from roust_protocol.errors import Conflict, Denied, NotFound, RoustError, Unreachable, quoted

_NOMADS_WORDS = {
    "job": "job not found",
    "alloc": "alloc not found",
    "evaluation": "eval not found",
    "node": "node not found",
    "rollout": "deployment not found",
    "namespace": "Namespace not found",
}
_PARAMETERS = ("task", "group")  # a wrong one makes a bad request, of a thing that does exist


class HttpError(RoustError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def unsupported(request: HTTPConnection) -> HttpError:
    return HttpError(404, f"{quoted(request.scope['path'])} is not supported; docs/nomad.md lists what is")


def explained(error: RoustError) -> tuple[int, str]:
    match error:
        case HttpError():
            return error.status, str(error)
        case Denied():
            return 403, f"Permission denied: {str(error).removeprefix('permission denied: ')}"
        case NotFound() if error.kind in _NOMADS_WORDS:
            return 404, f"{_NOMADS_WORDS[error.kind]}: {error}"
        case NotFound() if error.kind in _PARAMETERS:
            return 400, f"unknown {error.kind} name: {error}"
        case NotFound():
            return 404, str(error)
        case Conflict():
            return 409, str(error)
        case Unreachable():
            return 503, f"No cluster leader: {error}"
    return 400, str(error)


def error_response(error: RoustError) -> PlainTextResponse:
    status, message = explained(error)
    return PlainTextResponse(message.encode(errors="replace"), status, {"X-Content-Type-Options": "nosniff"})
