"""Deriving a blocking class from an async one, so that each method is written once."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import wraps
from typing import Any, ClassVar

from roust.portal import Portal


class Facade:
    """`class Blocking(Facade, of=Async)` has the public methods of `Async`, which run through a portal."""

    _by_kind: ClassVar[dict[type, type["Facade"]]] = {}

    def __init__(self, target: object, portal: Portal) -> None:
        self._target, self._portal = target, portal

    def __init_subclass__(cls, of: type) -> None:
        cls._by_kind[of] = cls
        for name, member in inspect.getmembers(of, inspect.isroutine):
            if not name.startswith("_"):
                is_class_method = inspect.ismethod(member)
                setattr(cls, name, staticmethod(_opener(member)) if is_class_method else _method(member))


def _method(method: Callable[..., object]) -> Callable[..., object]:
    @wraps(method)
    def blocking(self: Facade, *args: object, **options: object) -> object:
        async def call() -> object:
            result = method(self._target, *args, **options)
            return await result if inspect.isawaitable(result) else result

        return _blocking_form(self._portal.run(call()), self._portal)

    return blocking


def _opener(method: Callable[..., AbstractAsyncContextManager[object]]) -> Callable[..., object]:
    """A class method gives the context in which all else happens, so the portal lasts as long as that."""

    @contextmanager
    @wraps(method)
    def blocking(*args: object, **options: object) -> Iterator[object]:
        with Portal() as portal, _entered(method(*args, **options), portal) as opened:
            yield opened

    return blocking


def _blocking_form(value: Any, portal: Portal) -> object:
    if isinstance(value, AsyncIterator):
        return portal.iterate(value)
    if isinstance(value, AbstractAsyncContextManager):
        return _entered(value, portal)
    facade = Facade._by_kind.get(type(value))
    return facade(value, portal) if facade else value


@contextmanager
def _entered(manager: AbstractAsyncContextManager[object], portal: Portal) -> Iterator[object]:
    value = portal.run(manager.__aenter__())
    try:
        yield _blocking_form(value, portal)
    finally:
        portal.run(manager.__aexit__(None, None, None))
