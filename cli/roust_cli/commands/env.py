"""`roust env`"""

import shlex
import ssl

import click

from roust import Client
from roust.context import connected
from roust.transport import Transport
from roust_cli.json_output import print_json
from roust_cli.parsing import Command, json_option
from roust_protocol.credentials import TLS_NAME, Credential
from roust_protocol.errors import Unreachable
from roust_protocol.files import roust_home, write_private
from roust_protocol.model.members import digest_of


@click.command("env", cls=Command)
@json_option
async def command(as_json: bool) -> None:
    """Print the variables that point Nomad's CLI and libraries at this cluster, token included.

    $ eval "$(roust env)" && nomad job status
    """
    async with connected(None, None) as bus:
        client, credential = Client(Transport(bus)), bus.credential
        variables = await _for_servers(client, credential) if credential.ca else _for_dev()
        variables |= dict.fromkeys(("NOMAD_TOKEN", "ROUST_TOKEN"), credential.token)
    if as_json:
        return print_json(variables)
    return click.echo("\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()))


async def _for_servers(client: Client, credential: Credential) -> dict[str, str]:
    serving = (server.http for server in await client.health() if server.up and server.http)
    if not (address := next(serving, "")):
        raise Unreachable("no server is serving HTTP; check their `http_port`, and `roust cluster status`")
    if not address.startswith("https:"):
        return {"NOMAD_ADDR": address}
    ca = roust_home() / f"ca-{digest_of(credential.ca.hex())}.pem"
    write_private(ca, ssl.DER_cert_to_PEM_cert(credential.ca).encode())
    return {"NOMAD_ADDR": address, "NOMAD_CACERT": str(ca), "NOMAD_TLS_SERVER_NAME": TLS_NAME}


def _for_dev() -> dict[str, str]:
    from roust_cli.dev.cluster import DevCluster

    members = DevCluster(roust_home()).layout.members
    if not (address := next((member.http for member in members if member.http and member.pids), "")):
        raise Unreachable("no server of the dev cluster is running; `roust dev up` starts them")
    return {"NOMAD_ADDR": address}
