"""`roust completion`"""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from roust_cli.parsing import Command

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion", cls=Command)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script with which a shell completes commands, flags and the cluster's names.

    $ eval "$(roust completion bash)"  # in ~/.bashrc
    $ eval "$(roust completion zsh)"  # in ~/.zshrc, after compinit
    $ roust completion fish > ~/.config/fish/completions/roust.fish
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "roust", "_ROUST_COMPLETE").source())
