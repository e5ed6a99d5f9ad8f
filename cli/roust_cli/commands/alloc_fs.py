"""`roust alloc fs`"""

import click

from roust import Client
from roust_cli import logs
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Command, at_most_one, json_option
from roust_cli.tables import show, table
from roust_cli.wording import timestamp
from roust_protocol.node_requests import FileInfo, ReadFile, as_text


@click.command(cls=Command)
@click.argument("alloc")
@click.argument("path", default="/")
@logs.job_option
@logs.group_option
@click.option("--stat", is_flag=True, help="Describe it, instead of listing or printing it.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing the file until the alloc ends.")
@logs.tail_option
@logs.lines_option
@logs.bytes_option
@namespace_option
@json_option
async def fs(
    alloc: str,
    path: str,
    job: bool,
    group: str | None,
    stat: bool,
    follow: bool,
    tail: bool,
    lines: int | None,
    last_bytes: int | None,
    namespace: str,
    as_json: bool,
) -> None:
    """List a folder of an alloc, or print a file.

    PATH starts from the alloc's folder. With --json, a file is described, not printed.

    $ roust alloc fs 'web[0]' alloc/logs
    $ roust alloc fs --job --tail -f web main/local/access.log
    """
    lines = logs.lines_wanted(tail, lines, last_bytes)
    at_most_one(json=as_json, follow=follow, stat=stat and not as_json)
    at_most_one(json=as_json, tail=lines or last_bytes, stat=stat and not as_json)
    async with Client.connect(namespace=namespace) as client:
        alloc = await logs.chosen_alloc(client, alloc, job, group)
        info = await client.stat_file(alloc, path)
        if info.is_folder and not (stat or follow or lines or last_bytes):
            (print_json if as_json else _show_files)(await client.list_files(alloc, path))
        elif as_json:
            print_json(info)
        elif stat:
            _show_files([info])
        else:
            request = ReadFile(client.namespace, alloc, as_text(path), -(last_bytes or 0))
            await logs.copy(client, request, "stdout", lines=lines, follow=follow)


def _show_files(files: list[FileInfo]) -> None:
    rows = (
        (f.mode, f.size, timestamp(f.modified_at), f.name + "/" * f.is_folder * (f.name != "/"))
        for f in files
    )
    show(table(("Mode", "Bytes", "Modified", "Name"), rows) or "The folder is empty.")


COMMANDS = (fs,)
