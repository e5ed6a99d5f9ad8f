import io
import re
import shlex
from itertools import takewhile

import click
import pytest

from roust_cli.main import roust


def leaves(command, path=()):
    if not isinstance(command, click.Group):
        yield pytest.param(command, id=" ".join(path))
        return
    ctx = click.Context(command)
    for name in command.list_commands(ctx):
        yield from leaves(command.get_command(ctx, name), (*path, name))


def parse(words):
    """The command that they name, once it has accepted its arguments."""
    command, ctx = roust, click.Context(roust)
    while isinstance(command, click.Group):
        name, command, words = command.resolve_command(ctx, words)
    command.make_context(name, words, ctx)
    return command


def invocations(example):
    for part in re.split(r"\s(?:\||&&)\s", re.sub(r'^eval "\$\((.*)\)"', r"\1", example)):
        words = shlex.split(part, comments=True)
        if "roust" in words:
            yield list(
                takewhile(lambda word: word not in ("<", ">", "2>"), words[words.index("roust") + 1 :])
            )


@pytest.mark.parametrize("command", list(leaves(roust)))
def test_help_has_examples_that_parse(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    assert command.examples
    printed = command.get_help(click.Context(command))
    for example in command.examples:
        assert f"\n  {example}" in printed.partition("Examples:")[2]
        assert command in [parse(words) for words in invocations(example)]
