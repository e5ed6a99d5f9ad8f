"""A command takes as long as its imports, so this spares it those that it will not use."""

import sys
from importlib import import_module
from types import ModuleType


def import_nats_sparingly() -> None:
    """nats-py would load JetStream, which clients never use, and search the disk for its own version number.

    That is a quarter of a read's time. JetStream is still loaded if something asks for it.
    This leans on how the pinned nats-py imports, and makes it tell the bus that its version is 0.0.0.
    """
    if "nats" in sys.modules:
        return
    withheld = [name for name in ("nats.js", "importlib.metadata") if name not in sys.modules]
    sys.modules.update({name: ModuleType(name) for name in withheld})
    try:
        import nats
    finally:
        for name in withheld:
            del sys.modules[name]
    vars(nats)["__getattr__"] = _load_jetstream


def _load_jetstream(name: str) -> ModuleType:
    if name != "js":
        raise AttributeError(name)
    return import_module("nats.js")
