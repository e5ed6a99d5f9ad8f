"""Small job files around an expression, and what the language makes of them."""

from roust_protocol.errors import SpecError
from roust_protocol.hcl.language import evaluate_job


def using(expression, top=""):
    """With one line of `top`, the expression is on line 3."""
    return f'{top}\njob "web" {{\nx = {expression}\n}}\n'


def variable(*settings):
    return 'variable "v" {\n' + "\n".join(settings) + "\n}"


def evaluated(text, **inputs):
    """The job's body, or None, and every problem's text."""
    problems = []
    try:
        body = evaluate_job(text, "web.nomad", problems, **inputs)
    except SpecError as error:
        body, problems = None, [*problems, *error.problems]
    return body, list(dict.fromkeys(map(str, [*problems, *_spoilt_values(body)])))


def value_of(expression, top="", **inputs):
    body, problems = evaluated(using(expression, top), **inputs)
    assert not problems
    return body.attributes["x"].value


def refusals(text, **inputs):
    return evaluated(text, **inputs)[1]


def _spoilt_values(body):
    for attribute in body.attributes.values() if body else ():
        if isinstance(attribute.value, SpecError):
            yield from attribute.value.problems
    for block in body.blocks if body else ():
        yield from _spoilt_values(block)
