"""What all commands share: Nomad's spelling of flags, suggestions for typos, and async bodies."""

import re
from collections.abc import Coroutine, Iterator
from itertools import islice
from typing import Any

import click

from roust_protocol.errors import did_you_mean

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
detach_option = click.option("--detach", is_flag=True, help="Return at once, instead of following the work.")
yes_option = click.option("--yes", is_flag=True, help="Ask no questions.")


class Command(click.Command):
    """Its function may be async, and may return an exit code. Docstring lines after `$ ` are examples."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        prose, *examples = re.split(r"\n\s*\$ ", self.help or "")
        self.help, self.examples = prose, [example.strip() for example in examples]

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

        return asyncio.run(result)


class Group(click.Group):
    command_class = Command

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


def at_most_one(**flags: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]
    if len(given) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} cannot be used together")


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
            yield from (name,) if value == "true" else ()
        else:
            yield name + equals + value
