"""The calls that the product may make: those that change nothing, in Heat or anywhere else."""

import re
from collections import Counter
from urllib.parse import parse_qs, urlsplit

STACK = r"/v1/\w+/stacks/[^/]+/[^/]+"
# Service, method, path, and query parameters that must be there.
ALLOWED = [
    ("keystone", "POST", r"/v3/auth/tokens", {}),
    ("keystone", "GET", r"/|/v3/?|/v3/projects(/\w+)?|/v3/users/\w+|/v3/role_assignments", {}),
    ("magnum", "GET", r"/|/v1/?|/v1/(mservices|clusters|clustertemplates)", {}),
    # A cluster's certificates are missing on purpose: they are secrets.
    ("magnum", "GET", r"/v1/clustertemplates/[^/]+|/v1/clusters/[^/]+(/nodegroups(/[^/]+)?)?", {}),
    ("heat", "GET", r"/|/v1/\w+/(stacks|services|software_deployments|software_configs/[^/]+)", {}),
    # Resolving outputs writes attributes to Heat's database.
    ("heat", "GET", STACK, {"resolve_outputs": ["false"]}),
    ("heat", "GET", STACK + r"/(resources|events|environment|template)", {}),
    # A resource's own show is missing on purpose, as is a deployment's: both can create or consume things.
    ("heat", "GET", STACK + r"/resources/[^/]+/(metadata|events/[^/]+)", {}),
    ("standin", "GET", r"/(cfn(/v1)?/?|(compute|image|network|volume|load-balancer)(/.*)?)?", {}),
]
FORBIDDEN_PARAMETERS = {"with_detail", "global_tenant"}


def is_allowed(request):
    url = urlsplit(request["target"])
    query = parse_qs(url.query.lower())
    if request["service"] == "standin" and request["method"] == "POST":
        # Reading the console shares its path with reboot and rebuild.
        console = re.fullmatch(r"/compute/v2\.1/servers/[^/]+/action", url.path)
        return bool(console) and request["body"] == ["os-getConsoleOutput"]
    return not FORBIDDEN_PARAMETERS & query.keys() and any(
        (service, method) == (request["service"], request["method"])
        and re.fullmatch(path, url.path)
        and all(query.get(key) == value for key, value in needed.items())
        for service, method, path, needed in ALLOWED
    )


def faults(requests, expected):
    """One line for each kind of request that is not allowed; or, if requests were `expected`, for there being none."""
    if expected and not requests:
        return ["none was recorded, so the audit proves nothing"]
    lines = (f"{r['method']} {r['target']} to {r['service']}" for r in requests if not is_allowed(r))
    kinds = Counter(re.sub(r"[0-9a-f-]{32,36}", "ID", line) for line in lines)
    return [f"{count} x {kind}" for kind, count in kinds.items()]
