"""What all commands share: Nomad's spelling of flags, suggestions for typos, and async bodies."""

import re
from collections.abc import Coroutine, Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from roust_cli.startup import import_nats_sparingly
from roust_protocol.errors import did_you_mean, quoted

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_IN_CLUSTER = ("job", "node", "alloc", "evaluation", "namespace", "pool")  # these are completed from it

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
detach_option = click.option("--detach", is_flag=True, help="Return at once, instead of following the work.")
yes_option = click.option("--yes", is_flag=True, help="Ask no questions.")
meta_option = click.option(
    "--meta", multiple=True, metavar="NAME=VALUE", help="Set a key. An empty value removes it."
)


class Command(click.Command):
    """Its function may be async, and may return an exit code. Docstring lines after `$ ` are examples."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        prose, *examples = re.split(r"\n\s*\$ ", self.help or "")
        self.help, self.examples = prose, [example.strip() for example in examples]
        for param in self.params:
            is_flag = isinstance(param, click.Option) and param.is_flag
            if param.type.name == "Path" or (param.name in _IN_CLUSTER and not is_flag):
                param.shell_complete = partial(_complete, param)  # type: ignore[method-assign]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:
                formatter.write(f"  {example}\n")  # never wrapped, so that it can be pasted

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(_respelled(args, self.get_params(ctx))))

    def invoke(self, ctx: click.Context) -> Any:
        result = super().invoke(ctx)
        if not isinstance(result, Coroutine):
            return result
        import asyncio

        import_nats_sparingly()
        return asyncio.run(result)


class Group(click.Group):
    """`more` names modules with further `COMMANDS`, whose imports the group's own should not wait for."""

    command_class = Command

    def __init__(self, *args: Any, more: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._more = list(more)

    def list_commands(self, ctx: click.Context) -> list[str]:
        while self._more:
            self._load_more()
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        while self._more and cmd_name not in self.commands:
            self._load_more()
        return super().get_command(ctx, cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [*_respelled(args[:1], self.get_params(ctx)), *args[1:]])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if self.get_command(ctx, args[0]) is None and not ctx.resilient_parsing:
            known = self.list_commands(ctx)
            cure = did_you_mean(args[0], known) or f"choose from {', '.join(known)}"
            ctx.fail(f'`{ctx.command_path}` has no command "{args[0]}"; {cure}')
        return super().resolve_command(ctx, args)

    def _load_more(self) -> None:
        for command in import_module(f"roust_cli.commands.{self._more.pop(0)}").COMMANDS:
            self.add_command(command)


def at_most_one(**flags: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]
    if len(given) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} cannot be used together")


def number(text: str) -> int:
    """A parameter's type, for an index or a version."""
    if not re.fullmatch("[0-9]{1,18}", text):
        raise ValueError(f"{quoted(text)} is not a whole number from 0 up")
    return int(text)


def assignments(flag: str, values: Sequence[str]) -> dict[str, str]:
    """Of a flag that takes NAME=VALUE. The last for a name holds."""
    parts = [value.partition("=") for value in values]
    for name, equals, value in parts:
        if not (name and equals):
            raise click.UsageError(f"{flag} takes NAME=VALUE, not {quoted(name + equals + value)}")
        if any("\ud800" <= character <= "\udfff" for character in name + value):  # undecodable bytes
            raise click.UsageError(f"{flag} {quoted(name)} is not UTF-8 text; encode it, as with base64")
    return {name: value for name, _, value in parts}


def amended(labels: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
    """A change to an empty value removes the key."""
    return {name: value for name, value in (labels | changes).items() if value or name not in changes}


def _complete(param: click.Parameter, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
    if param.name not in _IN_CLUSTER:
        return click.Path().shell_complete(ctx, param, incomplete)
    from roust_cli.completion import names_in_cluster

    return names_in_cluster(param.name, ctx, incomplete)


def _respelled(args: list[str], params: list[click.Parameter]) -> Iterator[str]:
    """From Go's flags (`-detach`, `-purge=true`, `-n=5`) to click's."""
    options = {name: param for param in params if isinstance(param, click.Option) for name in param.opts}
    rest = iter(args)
    for arg in rest:
        name, equals, value = arg.partition("=")
        if re.fullmatch("-[a-z][a-z-]+", name):
            name = f"-{name}"
        option = options.get(name)
        if arg == "--":
            yield from (arg, *rest)
        elif option and not option.is_flag:
            yield from (name, value) if equals else (name, *islice(rest, 1))
        elif option and value in ("true", "false"):
            yield from (name,) if value == "true" else option.secondary_opts[:1]
        else:
            yield name + equals + value
