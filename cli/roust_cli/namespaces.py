"""Choosing a namespace, and naming it in the commands that messages suggest."""

import os

import click
from click.core import ParameterSource

from roust_protocol.errors import quoted
from roust_protocol.model.rights import EVERY_NAMESPACE, NAMESPACE

DEFAULT = "default"
_VARIABLE = "ROUST_NAMESPACE"


def one_namespace(name: str) -> str:
    if name == EVERY_NAMESPACE:
        raise click.UsageError('the namespace "*" is only for listing jobs; name one with --namespace')
    if not NAMESPACE.fullmatch(name):
        raise click.UsageError(f'{quoted(name)} cannot name a namespace; use letters, digits and "-"')
    return name


def _one_or_every(name: str) -> str:
    return name if name == EVERY_NAMESPACE else one_namespace(name)


def _usual_namespace() -> str:
    return os.environ.get(_VARIABLE) or DEFAULT


def is_namespace_given() -> bool:
    """On the command line, which says more than the environment does."""
    return click.get_current_context().get_parameter_source("namespace") is ParameterSource.COMMANDLINE


def namespace_flag(namespace: str) -> str:
    """What a command needs, after its verb, to work in that namespace."""
    return "" if namespace == _usual_namespace() else f" --namespace {namespace}"


namespace_option = click.option(
    "--namespace",
    type=one_namespace,
    default=_usual_namespace,
    metavar="NAME",
    help=f"By default ${_VARIABLE}, or else {DEFAULT}.",
)
namespaces_option = click.option(
    "--namespace",
    type=_one_or_every,
    default=_usual_namespace,
    metavar="NAME",
    help=f"By default ${_VARIABLE}, or else {DEFAULT}. '*' lists the jobs of all.",
)
