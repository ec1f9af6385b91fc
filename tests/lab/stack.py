"""One stack on the lab: what its owner can do to it, and the guest's part.

A resource is named by its path, such as kube_masters/0/master_config_deployment.
"""

import contextlib
import json
import time
from urllib.parse import quote

PATIENCE = 600


def template(resources, **sections):
    return {"heat_template_version": "2018-08-31", "resources": resources} | sections


def stack_body(source, timeout=60, environment=None, files=None, parameters=None, tags=(), rollback=False):
    """`source`, and each dict among `files`, is a whole template or only its resources. `timeout` is in minutes."""

    def whole(given):
        return given if "heat_template_version" in given else template(given)

    body = {
        "template": whole(source),
        "environment": environment or {},
        "files": {name: json.dumps(whole(f)) if isinstance(f, dict) else f for name, f in (files or {}).items()},
        "parameters": parameters or {},
        "disable_rollback": not rollback,
    }
    return body | ({"timeout_mins": timeout} if timeout else {}) | ({"tags": ",".join(tags)} if tags else {})


class Stack:
    def __init__(self, owner, name, stack_id):
        self.owner, self.name, self.id = owner, name, stack_id
        self.path = f"/stacks/{name}/{stack_id}"

    def show(self):
        return self.owner.heat("GET", f"{self.path}?resolve_outputs=false")["stack"]

    def resources(self):
        """Heat's rows by path, each with `stack`, the path of the stack that holds it, and `url`, its own."""
        by_stack = {}
        for row in self.owner.heat("GET", f"{self.path}/resources?nested_depth=9")["resources"]:
            [link] = [link["href"] for link in row["links"] if link["rel"] == "stack"]
            row["stack"] = link[link.index("/stacks/") :]
            row["url"] = f"{row['stack']}/resources/{quote(row['resource_name'], safe='')}"
            by_stack.setdefault(link.rsplit("/", 1)[1], []).append(row)

        def walk(stack_id, prefix):
            for row in by_stack.pop(stack_id, []):
                yield prefix + row["resource_name"], row
                yield from walk(row["physical_resource_id"], f"{prefix}{row['resource_name']}/")

        return dict(walk(self.id, ""))

    def events(self, stack=None):
        """Oldest first. `stack` is a row's, for the events of a nested stack."""
        return self.owner.heat("GET", f"{stack or self.path}/events?sort_keys=event_time&sort_dir=asc")["events"]

    def _wait(self, look, what, may_fail):
        looked_at = time.monotonic()
        deadline = looked_at + PATIENCE
        while not (found := look()):
            shown = self.show()
            failed = shown["stack_status"].endswith("FAILED") and shown["disable_rollback"] and not may_fail
            if failed or time.monotonic() > deadline:
                raise RuntimeError(f"no {what}: {self.name} is {shown['stack_status']}, {shown['stack_status_reason']}")
            # Looking costs the engine that is being waited for, so look less often the busier it is.
            time.sleep(min(max(0.5, 2 * (time.monotonic() - looked_at)), 10))
            looked_at = time.monotonic()
        return found

    def wait_status(self, status):
        self._wait(lambda: self.show()["stack_status"] == status, status, status.endswith("FAILED"))
        return self

    def wait_resource(self, path, status="IN_PROGRESS", with_id=False):
        """Waits until the resource's status ends like this, and returns its row."""

        def look():
            row = self.resources().get(path)
            started = row and row["resource_status"].endswith(status) and (row["physical_resource_id"] or not with_id)
            return row if started else None

        return self._wait(look, f"{path} that is {status}", status.endswith("FAILED"))

    def wait_event(self, name, reason, count=1):
        """Waits until a resource of the root has that many events whose reason holds this text."""

        def look():
            found = [e for e in self.events() if e["resource_name"] == name and reason in e["resource_status_reason"]]
            return found if len(found) >= count else None

        return self._wait(look, f"event '{reason}' of {name}", False)[-1]

    def physical_id(self, path, status="CREATE_COMPLETE"):
        return self.wait_resource(path, status, with_id=True)["physical_resource_id"]

    def wait_deployment(self, path):
        """Waits until the deployment is there for its guest, and returns its row, with its `record`."""

        def look():
            row = self.wait_resource(path, with_id=True)
            for record in self.owner.heat("GET", "/software_deployments")["software_deployments"]:
                if record["id"] == row["physical_resource_id"] and record["status"] == "IN_PROGRESS":
                    return row | {"record": record}

        return self._wait(look, f"record of {path}", False)

    def deployment_inputs(self, row):
        config = self.owner.heat("GET", f"/software_configs/{row['record']['config_id']}")["software_config"]
        return {given["name"].removeprefix("deploy_"): given.get("value") for given in config["inputs"]}

    def signal(self, path, exit_status=0, **outputs):
        """Answers a deployment as its guest's agent does."""
        row = self.wait_deployment(path)
        given = self.deployment_inputs(row)
        sender = self.owner.cloud.agent(given) if "password" in given else self.owner
        outcome = {"deploy_status_code": exit_status, "deploy_stdout": "", "deploy_stderr": ""} | outputs
        sender.heat("POST", f"{row['url']}/signal", outcome)

    def notify(self, handle, **signal):
        """Sends a signal to a wait condition's handle: one success, unless `signal` says otherwise."""
        row = self.wait_resource(handle, "CREATE_COMPLETE")
        self.owner.heat("POST", f"{row['url']}/signal", signal or {"status": "SUCCESS"})

    def metadata(self, path):
        return self.owner.heat("GET", self.wait_resource(path, "CREATE_COMPLETE")["url"] + "/metadata")["metadata"]

    def poll(self, server):
        """Fetches a server's metadata as its agent does."""
        agent = self.owner.cloud.agent(self.metadata(server)["os-collect-config"]["heat"])
        agent.heat("GET", self.resources()[server]["url"] + "/metadata")

    def clear_hook(self, path, hook):
        self.owner.heat("POST", self.resources()[path]["url"] + "/signal", {"unset_hook": hook})

    def update(self, source, **options):
        self.owner.heat("PUT", self.path, stack_body(source, **options))

    def act(self, action):
        """`suspend`, `resume`, `check`, `cancel_update` or `cancel_without_rollback`."""
        self.owner.heat("POST", f"{self.path}/actions", {action: None})

    def delete(self):
        """Begins to delete the stack, unless that has begun."""
        # Heat may be down, in a test of that.
        with contextlib.suppress(ConnectionError):
            if self.show()["stack_status"] not in ("DELETE_IN_PROGRESS", "DELETE_COMPLETE"):
                self.owner.heat("DELETE", self.path)
