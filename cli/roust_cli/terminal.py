"""Talking to the user. Whatever is printed may hold users' text, so none of it reaches the terminal raw."""

import os
import signal
import sys

import click

from roust_protocol.errors import RoustError


def printable(text: object) -> str:
    """One line, with control characters written as escapes."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def paint(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """click.echo removes the style again when it writes to a pipe."""
    if os.environ.get("NO_COLOR") or not (colour or bold):
        return text
    return click.style(text, colour, bold=bold or None)


def say(*lines: object, err: bool = False) -> None:
    click.echo("\n".join(map(printable, lines)), err=err)


def write_text(text: str) -> None:
    """A file's contents: exactly into a pipe, and onto a terminal with its control characters escaped."""
    if sys.stdout.isatty():
        say(*text.expandtabs().splitlines())
    else:
        click.echo(text.encode(), nl=False)


def warn(warning: object) -> None:
    click.echo(f"{paint('Warning:', 'yellow', bold=True)} {printable(warning)}", err=True)


def complain(message: str) -> None:
    click.echo(paint("Error: ", "red", bold=True), nl=False, err=True)
    say(*message.split("\n"), err=True)


def confirm(question: str) -> None:
    """Asks only a person: a script has said what it wants."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return
    # asyncio would hold Ctrl-C back until the prompt had been answered.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        agreed = click.confirm(printable(question), err=True)
    except click.Abort:
        say("", err=True)
        raise
    signal.signal(signal.SIGINT, handler)
    if not agreed:
        raise RoustError("not confirmed, so nothing was changed")
