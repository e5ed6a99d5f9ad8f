"""Why allocs could not be placed, and what else a job waits for."""

from collections.abc import Sequence

from roust_cli.tables import bullets, table
from roust_protocol.reasons import counted
from roust_protocol.shortfalls import NoRoom
from roust_protocol.waits import Wait


def shortfall_sections(waits: Sequence[Wait]) -> list[str]:
    """A table for each group that lacks room."""
    return [_causes(wait) for wait in waits if isinstance(wait, NoRoom)]


def wait_sections(waits: Sequence[Wait]) -> list[str]:
    others = (wait for wait in waits if not isinstance(wait, NoRoom))
    return [*shortfall_sections(waits), bullets(others, "Waiting")]


def _causes(lack: NoRoom) -> str:
    verb = "to update" if lack.for_update else "for"
    title = f"No room {verb} {counted(lack.missing, 'alloc')} of {lack.group}"
    rows = ((f"{count} of {lack.nodes}", cause) for count, cause in lack.causes())
    return table(("Nodes", "Because"), rows, title) or bullets(["the cluster has no nodes"], title)
