"""The Python API: `async with Client.connect() as client: await client.run_job(Job(...))`."""

from importlib import import_module
from typing import TYPE_CHECKING

from roust_protocol import __version__ as __version__

_LAZY = ("roust.client", "roust.exports", "roust.job_files")  # each costs more to import than the last

if TYPE_CHECKING:
    from roust.client import *  # noqa: F403
    from roust.exports import *  # noqa: F403
    from roust.job_files import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [exported for module in _LAZY for exported in import_module(module).__all__]
        for module in map(import_module, _LAZY):
            if name in module.__all__:
                return getattr(module, name)
        raise AttributeError(f"module 'roust' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
