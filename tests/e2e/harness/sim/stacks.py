"""Stack trees, and an engine that moves them only when a test says so."""

import itertools
from fnmatch import fnmatchcase
from typing import NamedTuple


class Event(NamedTuple):
    number: int
    time: float
    resource: "Resource | None"  # None for the stack's own events
    status: str
    reason: str
    physical_id: str


class Resource:
    __slots__ = (
        *("stack", "spec", "action", "status", "reason", "updated"),
        *("physical_id", "nested", "step", "signals", "server_id"),
    )

    def __init__(self, stack, spec):
        self.stack, self.spec = stack, spec
        self.action, self.status, self.reason, self.updated = "INIT", "COMPLETE", "", None
        self.physical_id, self.nested, self.signals = "", None, 0
        # Its part in the current action: None (done, or no part), "due", "paused", "nesting" or "waiting".
        self.step = None
        # A deployment's events still name its server after that has been deleted.
        self.server_id = None

    @property
    def name(self):
        return self.spec.name

    @property
    def path(self):
        holder = self.stack.holder
        return f"{holder.path}/{self.name}" if holder else self.name

    @property
    def server(self):
        """The server that a deployment runs on."""
        return self.stack.root.resource(self.spec.server if "/" in self.spec.server else self.beside(self.spec.server))

    def beside(self, name):
        return f"{self.stack.holder.path}/{name}" if self.stack.holder else name

    def record(self, status, reason, at):
        stack = self.stack
        stack.events.append(Event(next(stack.world.numbers), at, self, status, reason, self.physical_id))

    def set(self, action, status, at, reason="state changed"):
        self.action, self.status, self.reason = action, status, reason
        if self.spec.role == "deployment" and (action, status) == ("CREATE", "IN_PROGRESS"):
            self.server_id = self.server.physical_id
        self.record(f"{action}_{status}", reason, at)


class Stack:
    """A root or nested stack. Tests call the public methods, on a root. `ago` dates a change that many seconds back."""

    __slots__ = (
        *("world", "id", "name", "project", "shape", "timeout", "tags", "holder", "root", "hidden"),
        *("action", "status", "reason", "created", "updated", "deleted", "hang", "row", "_resources", "_events"),
    )

    def __init__(self, world, name, project, shape, timeout, created, tags=(), holder=None, hidden=False):
        self.world, self.id, self.name, self.project, self.shape = world, world.new_id(), name, project, shape
        self.timeout, self.tags, self.hidden = timeout, tags, hidden
        self.holder, self.root = holder, holder.stack.root if holder else self
        self.action, self.status, self.reason = "CREATE", "COMPLETE", "Stack CREATE completed successfully"
        self.created, self.updated, self.deleted, self.hang = created, None, None, ()
        self.row = self._resources = self._events = None
        world.stacks[self.id] = self

    def __repr__(self):
        return f"<Stack {self.name} {self.action}_{self.status}>"

    @property
    def resources(self):
        self._fill()
        return self._resources

    @property
    def events(self):
        self._fill()
        return self._events

    @property
    def deadline(self):
        return (self.updated or self.created) + 60 * (self.timeout or 60)

    def walk(self, depth=5):
        for resource in self.resources.values():
            yield resource
            if resource.nested and depth:
                yield from resource.nested.walk(depth - 1)

    def resource(self, path):
        name, _, rest = path.strip("/").partition("/")
        return self.resources[name].nested.resource(rest) if rest else self.resources[name]

    def waiting(self, pattern="*"):
        """The leaves that wait, or that a hook holds."""
        return [r for r in self.walk() if r.step in ("waiting", "paused") and fnmatchcase(r.path, pattern)]

    def signal(self, pattern="*", ago=0):
        """Gives each waiting leaf whose path matches what it waits for: one signal, or a cleared hook."""
        with self.world.lock:
            at = self.world.now() - ago
            for resource in self._matching(pattern):
                resource.stack._release(resource, at)
            self._advance(at, at)
        return self

    def finish(self, ago=0):
        """Signals until the action is complete."""
        with self.world.lock:
            while self.status == "IN_PROGRESS":
                self.signal(ago=ago)
        return self

    def fail(self, pattern="*", reason=None, ago=0, rollback=False):
        """Fails the first waiting leaf that matches, and with it the stack."""
        with self.world.lock:
            at, resource = self.world.now() - ago, self._matching(pattern)[0]
            reason = reason or (
                f"Error: resources.{resource.name}: Deployment to server failed: deploy_status_code: "
                "Deployment exited with non-zero status code: 1"
            )
            culprit = resource
            while resource:
                resource.step = None
                resource.set(resource.stack.action, "FAILED", at, reason)
                resource.stack._set("FAILED", at, f"Resource {resource.stack.action} failed: {reason}")
                # A group that acts alone fails alone.
                resource = None if resource.stack is self else resource.stack.holder
            self._cancel_nested(at)
            if rollback:
                self._begin("ROLLBACK", at, [culprit])
        return self

    def time_out(self, ago=0, rollback=False):
        """As on Heat, the leaves stay in progress. A rollback then waits on the same leaves, until `finish`."""
        with self.world.lock:
            at, leaves = self.world.now() - ago, self.waiting()
            for resource in self.resources.values():
                if resource.step in ("waiting", "nesting"):
                    task = f'{self.action.lower()} from {resource.spec.type.rpartition(":")[2]} "{resource.name}"'
                    resource.step = None
                    resource.set(self.action, "FAILED", at, f"{self.action} aborted (Task {task} Timed out)")
            self._set("FAILED", at, "Timed out")
            self._cancel_nested(at)
            if rollback:
                self._begin("ROLLBACK", at, leaves)
        return self

    def update(self, hang=None, ago=0, timeout=None):
        """Starts an update. It waits on the leaves that match `hang`, or else on those that wait in an update."""
        with self.world.lock:
            self.timeout = timeout or self.timeout
            leaves = [r for r in self.walk() if (fnmatchcase(r.path, hang) if hang else "UPDATE" in r.spec.waits)]
            self._begin("UPDATE", self.world.now() - ago, leaves)
        return self

    def act_alone(self, path, hang, ago=0):
        """Updates the nested stack at `path` while the root rests, as a scaling group does. Returns that stack."""
        with self.world.lock:
            nested, at = self.resource(path).nested, self.world.now() - ago
            self.hang = {r for r in nested.walk() if fnmatchcase(r.path, hang)}
            nested._start("UPDATE", at)
            nested._advance(at, at)
        return nested

    def delete(self, hang=None, ago=0):
        """Deletes the stack at once, unless `hang` matches leaves to wait on."""
        with self.world.lock:
            leaves = [r for r in self.walk() if hang and fnmatchcase(r.path, hang)]
            self._begin("DELETE", self.world.now() - ago, leaves)
        return self

    def create(self, waits_from):
        self._resources, self._events = {spec.name: Resource(self, spec) for spec in self.shape.resources}, []
        self._start("CREATE", self.created)
        self._advance(self.created, waits_from)

    def _fill(self):
        """A finished stack of a crowd gets its tree only if somebody asks for it."""
        with self.world.lock:
            if self._resources is None:
                self.create(self.created)
                self.finish(ago=self.world.now() - self.created - 240)

    def _matching(self, pattern):
        found = self.waiting(pattern)
        assert found, f"nothing that matches {pattern} waits in {self}"
        return found

    def _set(self, status, at, reason):
        self.status, self.reason = status, reason
        self._events.append(Event(next(self.world.numbers), at, None, f"{self.action}_{status}", reason, self.id))
        self.world.changed(self)

    def _cancel_nested(self, at):
        for resource in self.walk():
            if (nested := resource.nested) and nested.status == "IN_PROGRESS":
                nested._set("FAILED", at, f"Stack {nested.action} cancelled")

    def _begin(self, action, at, hang):
        self._fill()
        self.hang = set(hang)
        self._start(action, at)
        self._advance(at, at)

    def _start(self, action, at):
        self.action, self.updated = action, None if action == "CREATE" else at
        for resource in self._resources.values():
            if action == "UPDATE":
                inside = resource.nested.walk() if resource.nested else ()
                due = resource.action == "INIT" or resource.status != "COMPLETE"
                due = due or any(r in self.root.hang for r in itertools.chain([resource], inside))
            else:
                due = action == "CREATE" or resource.action != "INIT"
            resource.step = "due" if due else None
        self._set("IN_PROGRESS", at, f"Stack {action} started")

    def _advance(self, at, waits_from):
        if self.status != "IN_PROGRESS":
            return
        resources, removing = self._resources, self.action in ("DELETE", "ROLLBACK")
        # Shapes list each resource after those that it needs, so one pass is enough.
        for resource in reversed(resources.values()) if removing else resources.values():
            before = self.shape.required_by[resource.name] if removing else resource.spec.needs
            if resource.step == "due" and not any(resources[name].step for name in before):
                if resource.spec.hook and self.action == "CREATE":
                    resource.step = "paused"
                    resource.record("INIT_COMPLETE", "CREATE paused until Hook pre-create is cleared", waits_from)
                else:
                    self._run(resource, at, waits_from)
            if resource.step == "nesting":
                resource.nested._advance(at, waits_from)
                if resource.nested.status == "COMPLETE":
                    self._complete(resource, at)
        if not any(resource.step for resource in resources.values()):
            if removing:
                self._resources = {}
            self.deleted = at if self.action == "DELETE" else None
            self._set("COMPLETE", at, f"Stack {self.action} completed successfully")

    def _run(self, resource, at, waits_from):
        spec = resource.spec
        action = "CREATE" if resource.action == "INIT" else "UPDATE" if self.action == "UPDATE" else "DELETE"
        waits = "CREATE" in spec.waits if action == "CREATE" else resource in self.root.hang
        resource.set(action, "IN_PROGRESS", waits_from if waits else at)
        resource.updated = at if action == "UPDATE" else resource.updated
        if spec.nested:
            resource.step = "nesting"
            if action == "CREATE":
                name = f"{self.name}-{resource.name}-{self.world.new_id()[-12:]}"
                resource.nested = Stack(self.world, name, self.project, spec.nested, self.timeout, at, holder=resource)
                resource.physical_id = resource.nested.id
                resource.nested.create(waits_from)
            else:
                resource.nested._start(action, at)
            return
        has_id = waits if spec.role == "deployment" else spec.role not in ("wait_condition", "delay")
        if has_id and not resource.physical_id:
            resource.physical_id = self.world.register(resource)
        if waits:
            resource.step = "waiting"
        else:
            self._complete(resource, at)

    def _complete(self, resource, at):
        resource.step = None
        resource.set(resource.action, "COMPLETE", at)

    def _release(self, resource, at):
        if resource.step == "paused":
            resource.record("INIT_COMPLETE", "Hook pre-create is cleared", at)
            return self._run(resource, at, at)
        if resource.spec.role == "wait_condition" and resource.action == "CREATE":
            handle = self._resources[resource.spec.needs[0]]
            handle.signals += 1
            handle.record("SIGNAL_COMPLETE", f"Signal: status:SUCCESS reason:Signal {handle.signals} received", at)
            if handle.signals < resource.spec.properties["count"]:
                return None
        if resource.spec.role == "deployment":
            resource.record("SIGNAL_IN_PROGRESS", f"Signal: deployment {resource.physical_id} succeeded", at)
        return self._complete(resource, at)
