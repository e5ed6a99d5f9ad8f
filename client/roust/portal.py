"""Using async code from ordinary threads, by way of an event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import CancelledError
from typing import Any, Self, TypeVar

from roust_protocol.errors import RoustError

T = TypeVar("T")

_CLOSED = "this client is closed; use it inside its `with` block"


class Portal:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="roust", daemon=True)
        self._door = threading.Lock()  # what gets past it is run or cancelled, and so never hangs
        self._is_open = True

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._door:
            self._is_open = False
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._door:
            if not self._is_open:
                work.close()
                raise RoustError(_CLOSED)
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except CancelledError:
            raise RoustError(_CLOSED) from None
        finally:
            future.cancel()  # after Ctrl-C

    def iterate(self, items: AsyncIterator[T]) -> Iterator[T]:
        """If it is dropped half way, the loop closes `items`."""

        async def step() -> list[T]:
            async for item in items:
                return [item]
            return []

        while stepped := self.run(step()):
            yield from stepped

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
