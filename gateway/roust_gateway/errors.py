"""Errors as Nomad's clients expect them: plain text, which begins with the words that they look for."""

from starlette.responses import PlainTextResponse

from roust_protocol.errors import Denied, NotFound, RoustError, Unreachable


class HttpError(RoustError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def explained(error: RoustError) -> tuple[int, str]:
    match error:
        case HttpError():
            return error.status, str(error)
        case Denied():
            return 403, f"Permission denied: {str(error).removeprefix('permission denied: ')}"
        case NotFound():
            kind, quote, _ = str(error).partition(' "')
            known = quote and kind in _NOMADS_WORDS and '" not found' in str(error)
            return 404, f"{_NOMADS_WORDS[kind]} not found: {error}" if known else str(error)
        case Unreachable():
            return 503, f"No cluster leader: {error}"
    return 400, str(error)


_NOMADS_WORDS = {
    "job": "job",
    "alloc": "alloc",
    "evaluation": "eval",
    "node": "node",
    "rollout": "deployment",
    "namespace": "Namespace",
}


def error_response(error: RoustError) -> PlainTextResponse:
    status, message = explained(error)
    return PlainTextResponse(message.encode(errors="replace"), status, {"X-Content-Type-Options": "nosniff"})
