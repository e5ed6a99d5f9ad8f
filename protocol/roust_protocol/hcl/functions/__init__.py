"""Nomad's functions. Each is a Python function of its name, in a module that is loaded on first use.

A function's annotations say what its arguments are converted to, and it raises ValueError to refuse them.
Arguments and results are charged to the budget here. One that can do more work than their size suggests
takes the keyword `budget`, and pays first. One that looks at this machine takes the keyword `folder`.
"""

from pathlib import Path

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.values import Value

_MODULES = {
    "collections": "chunklist coalesce coalescelist compact concat contains distinct element flatten index "
    "keys length lookup merge range slice sort values zipmap",
    "dates": "formatdate timeadd",
    "encoding": "base64decode base64encode csvdecode jsondecode jsonencode urlencode",
    "files": "abspath basename dirname file filebase64 fileexists fileset pathexpand",
    "formatting": "format formatlist",
    "hashes": "bcrypt md5 rsadecrypt sha1 sha256 sha512 uuidv4 uuidv5",
    "networks": "cidrhost cidrnetmask cidrsubnet cidrsubnets",
    "numbers": "abs ceil floor log max min parseint pow signum",
    "patterns": "regex_replace",
    "sets": "setintersection setproduct setunion",
    "strings": "chomp indent join lower replace reverse split strlen strrev substr title trim trimprefix "
    "trimspace trimsuffix upper",
    "yaml_text": "yamldecode yamlencode",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}

# The evaluator's own, since they take their arguments unevaluated.
ON_EXPRESSIONS = {"can": "can(VALUE)", "convert": "convert(VALUE, TYPE)", "try": "try(VALUE, FALLBACK, ...)"}

NAMES = sorted([*_MODULE_OF, *ON_EXPRESSIONS])

# For Terraform's functions, which people expect to find.
INSTEAD = {
    "tostring": "write convert(VALUE, string)",
    "tonumber": "write convert(VALUE, number)",
    "tobool": "write convert(VALUE, bool)",
    "tolist": "write convert(VALUE, list(any))",
    "toset": "write convert(VALUE, set(any))",
    "tomap": "write convert(VALUE, map(any))",
    "startswith": "write trimprefix(TEXT, PREFIX) != TEXT",
    "endswith": "write trimsuffix(TEXT, SUFFIX) != TEXT",
    "regex": "use regex_replace",
    "templatefile": "use file, or a heredoc",
    "timestamp": "pass the time in with --var",
    "env": "declare a variable, and set NOMAD_VAR_NAME",
}


def call(name: str, arguments: list[Value], budget: Budget, folder: Path | None) -> Value:
    from roust_protocol.hcl.functions.calling import load

    return load(_MODULE_OF[name], name).call(arguments, budget, folder)
