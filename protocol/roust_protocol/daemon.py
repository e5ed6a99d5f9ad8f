"""What every daemon has around its real work: a clock, logging, an event loop and an exit code."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
import time
from collections.abc import Coroutine, Iterator
from typing import Any

import structlog
import uvloop

from roust_protocol.errors import RoustError
from roust_protocol.model.members import address_of
from roust_protocol.timings import Clock


def steady_clock() -> Clock:
    """Unix time that never jumps, and that goes on counting through a suspend."""
    origin = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return lambda: origin + time.clock_gettime(time.CLOCK_BOOTTIME)


def listening_socket(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise RoustError(
            f"cannot listen on {address_of(host, port)}: {cause}; check --bind and {flag}"
        ) from None


def run_daemon(name: str, work: Coroutine[None, None, None]) -> None:
    """Run until SIGTERM or SIGINT, which cancel the work so that it can say goodbye."""
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "name", "event"]),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    structlog.contextvars.bind_contextvars(name=name)
    try:
        uvloop.run(_until_signalled(work))
    except* RoustError as errors:
        for error in _leaves(errors):
            structlog.get_logger().error(str(error))
        raise SystemExit(1) from None


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


async def _until_signalled(work: Coroutine[None, None, None]) -> None:
    asyncio.get_running_loop().set_exception_handler(_on_stray_error)
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


def _on_stray_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # uvloop may read once more from a TLS connection that we have cut, and reports that as fatal.
    if not str(context.get("exception")).endswith("the handler is closed"):
        structlog.get_logger().error(context["message"], exc_info=context.get("exception"))
