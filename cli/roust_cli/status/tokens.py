"""Tokens: the list, and one in full."""

import time
from collections.abc import Sequence

from roust_cli.grants import grants_of
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, when
from roust_protocol.model.members import Token


def show_tokens(tokens: Sequence[Token]) -> None:
    rows = (
        (token.name, relative(token.created_at), token.created_by, _expiry(token), grants_of(token.rights))
        for token in sorted(tokens, key=lambda token: token.name)
    )
    show(table(("Name", "Created", "By", "Expires", "Allows"), rows) or "There are no tokens.")


def show_token(token: Token) -> None:
    about = {
        "Name": token.name,
        "Allows": grants_of(token.rights),
        "Created": when(token.created_at or None),
        "Created by": token.created_by,
        "Expires": when(token.expires_at) or "never",
    }
    show(fields(about))


def _expiry(token: Token) -> str:
    if token.expires_at is None:
        return "never"
    return "expired " * token.has_expired(time.time()) + relative(token.expires_at)
