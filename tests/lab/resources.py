"""Pieces of templates. Each function gives one resource, or for the last two a whole stack's."""

from standin_objects import FLAVOR, IMAGE


def ref(name):
    return {"get_resource": name}


def resource(kind, after=(), **properties):
    """A bare `kind` is one of OS::Heat. `after` is the resource, or resources, that it depends on."""
    kind = kind if "::" in kind or "." in kind else f"OS::Heat::{kind}"
    return {"type": kind, "properties": properties} | ({"depends_on": after} if after else {})


def server(network=None, status=None, **properties):
    """A Nova server, on the network that `Cloud.network` made. With the status BUILD it stays so."""
    defaults = {
        "image": IMAGE["id"],
        "flavor": FLAVOR["id"],
        "networks": [{"network": network["network"]} if network else {"allocate_network": "none"}],
        "user_data_format": "SOFTWARE_CONFIG",
    }
    if status:
        defaults["metadata"] = {"lab_status": status}
    return resource("OS::Nova::Server", **defaults | properties)


def config(**properties):
    return resource("SoftwareConfig", **{"group": "script", "config": "true"} | properties)


def deployment(kind="SoftwareDeployment", **properties):
    """Of the resource `config`, to the resource `server`."""
    return resource(kind, **{"config": ref("config"), "server": ref("server")} | properties)


def delay(seconds=3000, **properties):
    return resource("Delay", min_wait=seconds, **properties)


def one_deployment(guest=None, **properties):
    """A stack that waits at `deploy`."""
    return {"server": guest or server(), "config": config(), "deploy": deployment(**properties)}


def one_wait_condition(count=3, timeout=1800):
    """A stack that waits at `ready` for signals to `handle`."""
    ready = resource("WaitCondition", handle=ref("handle"), count=count, timeout=timeout)
    return {"handle": resource("WaitConditionHandle"), "ready": ready}
