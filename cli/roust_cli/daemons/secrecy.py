"""Keeping a join token out of sight."""

import os
import sys


def hide_token(token: str) -> None:
    """Anyone can read a command line, so the daemon starts over with the token in its environment."""
    kept, arguments = [], iter(sys.orig_argv[1:])
    for argument in arguments:
        flag, equals, _ = argument.partition("=")
        if flag not in ("--join", "-join"):
            kept.append(argument)
        elif not equals:
            next(arguments, None)
    if kept != sys.orig_argv[1:]:
        os.execve(sys.executable, [sys.executable, *kept], os.environ | {"ROUST_JOIN": token})
    os.environ.pop("ROUST_JOIN", None)  # its children have no use for it
