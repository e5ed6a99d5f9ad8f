"""The client, for code that is not async. Its signatures are in blocking.pyi."""

from roust.client import Client
from roust.exec_session import ExecSession
from roust.facade import Facade


class BlockingClient(Facade, of=Client):
    """Client's methods, without `await`. Threads may share it, and Ctrl-C cancels the call that waits."""

    _target: Client

    @property
    def namespace(self) -> str:
        return self._target.namespace


class BlockingExecSession(Facade, of=ExecSession):
    """ExecSession's methods, without `await`."""
