"""`roust namespace`"""

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.namespaces import one_namespace
from roust_cli.parsing import Group, amended, assignments, json_option, meta_option
from roust_cli.tables import fields, show, table
from roust_cli.terminal import say

_namespace = click.argument("namespace", type=one_namespace)


@click.group("namespace", cls=Group)
def command() -> None:
    """Create, list and delete namespaces."""


@command.command("list")
@json_option
async def list_(as_json: bool) -> None:
    """List the namespaces in which the token has any right.

    $ roust namespace list
    """
    async with Client.connect() as client:
        found = await client.namespaces()
    if as_json:
        return print_json(found)
    listing = table(("Name", "Description"), ((each.name, each.description) for each in found))
    return show(listing or "The token has no rights in any namespace.")


@command.command()
@_namespace
@json_option
async def status(namespace: str, as_json: bool) -> None:
    """Show a namespace.

    $ roust namespace status prod
    """
    async with Client.connect() as client:
        found = await client.get_namespace(namespace)
    if as_json:
        return print_json(found)
    return show(fields({"Name": found.name, "Description": found.description}), fields(found.meta, "Meta"))


@command.command()
@_namespace
@click.option("--description", metavar="TEXT", help="What it is for.")
@meta_option
async def apply(namespace: str, description: str | None, meta: tuple[str, ...]) -> None:
    """Create a namespace, or change one. What is not given stays as it is.

    $ roust namespace apply --description "What customers use" --meta owner=ops prod
    """
    changes = assignments("--meta", meta)
    async with Client.connect() as client:
        old = next((found for found in await client.namespaces() if found.name == namespace), None)
        if description is None:
            description = old.description if old else ""
        labels = amended(old.meta if old else {}, changes)
        await client.apply_namespace(namespace, description=description, meta=labels)
    say(f'{"Updated" if old else "Created"} namespace "{namespace}".')


@command.command()
@_namespace
async def delete(namespace: str) -> None:
    """Delete a namespace. Its jobs must be dead, and go with it.

    $ roust namespace delete staging
    """
    async with Client.connect() as client:
        await client.delete_namespace(namespace)
    say(f'Deleted namespace "{namespace}".')
