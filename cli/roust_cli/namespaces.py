"""Choosing a namespace, and naming it in the commands that messages suggest."""

from functools import partial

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


_option = partial(click.option, "--namespace", default=usual_namespace, metavar="NAME")
_HELP = f"By default $ROUST_NAMESPACE, or else {DEFAULT}."

namespace_option = _option(type=one_namespace, help=_HELP)
namespaces_option = _option(type=_one_or_every, help=f"{_HELP} '*' lists those of all.")
