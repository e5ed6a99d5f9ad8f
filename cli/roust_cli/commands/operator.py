"""`roust operator`"""

from typing import get_args

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.parsing import Group, json_option, number
from roust_cli.tables import fields, show
from roust_cli.terminal import say
from roust_protocol.model.job import JobType
from roust_protocol.model.scheduling import Algorithm, Scheduling

_JOB_TYPES: tuple[JobType, ...] = get_args(JobType)
_FIXED = {  # Nomad's other flags: the one value that each may have, and what to do for the other
    "memory_oversubscription": (True, "memory_max always works, so leave it out of the jobs instead"),
    "reject_job_registration": (False, "revoke the tokens that submit jobs"),
    "pause_eval_broker": (False, "make nodes ineligible to stop placements"),
}


@click.group("operator", cls=Group)
def command() -> None:
    """Configure the scheduler."""


@command.group(cls=Group)
def scheduler() -> None:
    """Choose how nodes are filled, and which types of job may evict others."""


@scheduler.command("get-config")
@json_option
async def get_config(as_json: bool) -> None:
    """Show the scheduler's configuration.

    $ roust operator scheduler get-config
    """
    async with Client.connect() as client:
        (print_json if as_json else _show)(await client.scheduling())


@scheduler.command("set-config")
@click.option(
    "--scheduler-algorithm",
    "algorithm",
    type=click.Choice(get_args(Algorithm)),
    help="Fill the fullest node that fits, or the emptiest.",
)
@click.option("--check-index", type=number, metavar="INDEX", help="Refuse unless it still has this index.")
async def set_config(algorithm: Algorithm | None, check_index: int | None, **switches: bool | None) -> None:
    """Change the scheduler's configuration. What is not given stays as it is.

    $ roust operator scheduler set-config --scheduler-algorithm spread
    $ roust operator scheduler set-config --preempt-service-scheduler=true
    """
    for name, (value, cure) in _FIXED.items():
        if switches[name] not in (None, value):
            raise click.UsageError(f"{_flag(name)}={str(not value).lower()} is not supported; {cure}")
    if algorithm is None and all(value is None for value in switches.values()):
        raise click.UsageError("give a setting to change; --help lists them")
    preempts = {kind: given for kind in _JOB_TYPES if (given := switches[kind]) is not None}
    async with Client.connect() as client:
        await client.configure_scheduling(algorithm=algorithm, preempts=preempts, check_index=check_index)
    say("Changed the scheduler's configuration.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _show(scheduling: Scheduling) -> None:
    preemption = {f"Preemption by {kind} jobs": kind in scheduling.preempting for kind in _JOB_TYPES}
    switches = {name: "on" if is_on else "off" for name, is_on in preemption.items()}
    show(fields({"Algorithm": scheduling.algorithm, **switches, "Index": scheduling.modified_index}))


set_config.params += (
    click.Option(
        (f"--preempt-{kind}-scheduler", kind),
        type=bool,
        metavar="true|false",
        help=f"Whether {kind} jobs may evict less urgent work.",
    )
    for kind in _JOB_TYPES
)
set_config.params += (click.Option((_flag(name),), type=bool, hidden=True) for name in _FIXED)
