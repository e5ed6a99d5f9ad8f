"""The client's methods for namespaces."""

from collections.abc import Mapping

from roust.caller import Caller
from roust_protocol import commands, queries
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Namespace


class Namespaces(Caller):
    async def namespaces(self) -> list[Namespace]:
        """Those in which the token has any right."""
        return await self._call(queries.ListNamespaces(), list[Namespace])

    async def get_namespace(self, name: str) -> Namespace:
        return await self._call(queries.GetNamespace(name), Namespace)

    async def apply_namespace(
        self, name: str, *, description: str = "", meta: Mapping[str, str] | None = None
    ) -> Outcome:
        """Create it, or replace its description and meta."""
        return await self._call(commands.ApplyNamespace(name, description, dict(meta or {})), Outcome)

    async def delete_namespace(self, name: str) -> Outcome:
        """Its jobs must be dead, and go with it."""
        return await self._call(commands.DeleteNamespace(name), Outcome)
