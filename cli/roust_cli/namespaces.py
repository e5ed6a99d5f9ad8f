"""Choosing a namespace, and naming it in the commands that messages suggest."""

import click
from click.core import ParameterSource

from roust.context import usual_namespace
from roust_protocol.errors import quoted
from roust_protocol.model.rights import EVERY_NAMESPACE, NAMESPACE

DEFAULT = "default"


def one_namespace(name: str) -> str:
    if name == EVERY_NAMESPACE:
        raise click.UsageError('the namespace "*" is only for listings; name one with --namespace')
    if not NAMESPACE.fullmatch(name):
        raise click.UsageError(f'{quoted(name)} cannot name a namespace; use letters, digits and "-"')
    return name


def _one_or_every(name: str) -> str:
    return name if name == EVERY_NAMESPACE else one_namespace(name)


def is_namespace_given() -> bool:
    """On the command line, which says more than the environment does."""
    return click.get_current_context().get_parameter_source("namespace") is ParameterSource.COMMANDLINE


def namespace_flag(namespace: str) -> str:
    """What a command needs, after its verb, to work in that namespace."""
    return "" if namespace == usual_namespace() else f" --namespace {namespace}"


namespace_option = click.option(
    "--namespace",
    type=one_namespace,
    default=usual_namespace,
    metavar="NAME",
    help=f"By default $ROUST_NAMESPACE, or else {DEFAULT}.",
)
namespaces_option = click.option(
    "--namespace",
    type=_one_or_every,
    default=usual_namespace,
    metavar="NAME",
    help=f"By default $ROUST_NAMESPACE, or else {DEFAULT}. '*' lists those of all.",
)
