"""Heat's read-only calls: who may ask, and what the filters, sorting and paging do."""

import json
from http import HTTPStatus
from urllib.parse import urlencode

from .server import Refusal, Reply, Service
from .views import Views, event_id
from .world import project_id, timestamp

OWN = r"/v1/(?P<project>[^/]+)"
STACK = OWN + r"/stacks/(?P<name>[^/]+)/(?P<stack>[^/]+)"
RESOURCE = STACK + r"/resources/(?P<resource>[^/]+)"
STATUSES = ("IN_PROGRESS", "COMPLETE", "FAILED")
SORT_KEYS = {
    "stack_name": lambda stack: stack.name,
    "stack_status": lambda stack: stack.status,
    "creation_time": lambda stack: int(stack.created),
    "updated_time": lambda stack: int(stack.updated or 0),
}
FILTERS = {
    "name": lambda stack: stack.name,
    "tenant": lambda stack: stack.project,
    "owner_id": lambda stack: stack.holder and stack.holder.stack.id,
}
RESOURCE_FILTERS = {
    "status": lambda resource: resource.status,
    "action": lambda resource: resource.action,
    "name": lambda resource: resource.name,
    "physical_resource_id": lambda resource: resource.physical_id,
}


def refusal(code, kind, message):
    error = {"type": kind, "traceback": None, "message": message}
    body = {"code": code, "title": HTTPStatus(code).phrase, "explanation": HTTPStatus(code).description}
    return Refusal(Reply(code, body | {"error": error}))


def missing(entity, name):
    return refusal(404, "EntityNotFound", f"The {entity} ({name}) could not be found.")


class Heat(Service):
    name = "heat"
    routes = [
        ("GET", STACK + "/events", "events"),
        ("GET", OWN + "/stacks", "stacks"),
        ("GET", STACK + "/resources", "resources"),
        ("GET", STACK + "/environment", "environment"),
        ("GET", STACK, "stack"),
        ("GET", RESOURCE + "/events/(?P<event>[^/]+)", "event"),
        ("GET", RESOURCE + "/metadata", "metadata"),
        ("GET", OWN + "/software_deployments", "deployments"),
        ("GET", OWN + "/software_configs/(?P<config>[^/]+)", "config"),
        ("GET", OWN + "/services", "services"),
        ("GET", "/", "versions"),
    ]

    def __init__(self, keystone, *args, **options):
        super().__init__(*args, **options)
        self.keystone, self.views = keystone, Views(self.url, keystone.endpoints["identity"])
        # The status of each row of /services. With no engine at all, Heat answers 503: see `faults.no_engine`.
        self.engines = ["up"]
        self.endpoint = keystone.endpoints["orchestration"] = f"{self.url}/v1/{project_id('admin')}"

    def subject(self, request, parts):
        if stack := self.world.stacks.get(parts.get("stack") or request.value("id")):
            return stack.root
        resource = self.world.physical.get(request.value("server_id") or parts.get("config", "")[::-1])
        return resource and resource.stack.root

    def _is_admin(self, request, project):
        admin = "admin" in self.keystone.validate(request).roles
        if not admin and project != project_id("admin"):
            raise refusal(403, "Forbidden", "You are not authorized to use this project.")
        return admin

    def _find(self, request, project, name, stack):
        admin, found = self._is_admin(request, project), self.world.stacks.get(stack)
        if not found or found.name != name or not (admin or found.project == project):
            raise missing("Stack", name)
        return found

    def stacks(self, request, project):
        admin = self._is_admin(request, project)
        key = (admin, *sorted((k, *v) for k, v in request.query.items() if k not in ("limit", "marker")))
        if key not in self.world.listings:
            listing = self._listing(request, None if admin else project)
            self.world.listings[key] = listing, {stack.id: place for place, stack in enumerate(listing)}
        listing, places = self.world.listings[key]
        start, limit = places.get(request.value("marker"), -1) + 1, int(request.value("limit", 0))
        if not start and (marker := self.world.stacks.get(request.value("marker"))):
            # A marker that the filters no longer match still has its place in the order.
            order, descending = self._order(request)
            start = sum(
                order(stack) > order(marker) if descending else order(stack) < order(marker) for stack in listing
            )
        page = listing[start : start + limit if limit else None]
        body = '{"stacks": [' + ", ".join(self.views.listed(stack, admin) for stack in page) + "]"
        if limit and len(page) == limit:
            following = f"{self.url}{request.path}?{urlencode(request.query | {'marker': page[-1].id}, doseq=True)}"
            body += ', "links": ' + json.dumps([{"rel": "next", "href": following}])
        return Reply(200, (body + "}").encode())

    @staticmethod
    def _order(request):
        keys = [SORT_KEYS[key] for key in request.query.get("sort_keys", []) if key in SORT_KEYS]
        descending = request.value("sort_dir", "asc" if keys else "desc") == "desc"
        keys = keys or [SORT_KEYS["creation_time"]]
        return (lambda stack: (*(key(stack) for key in keys), stack.id)), descending

    def _listing(self, request, only_project):
        query, actions, statuses = request.query, set(request.query.get("action", [])), set()
        for wanted in query.get("status", []):
            action, _, status = wanted.partition("_")
            if wanted in STATUSES or status not in STATUSES:
                statuses.add(wanted)
            else:
                actions.add(action), statuses.add(status)
        if "id" in query:
            stacks = [self.world.stacks[wanted] for wanted in set(query["id"]) if wanted in self.world.stacks]
        else:
            stacks = (self.world.running if statuses == {"IN_PROGRESS"} else self.world.stacks).values()
        nested, hidden, deleted = (request.flag(f"show_{what}") for what in ("nested", "hidden", "deleted"))
        stacks = [
            stack
            for stack in stacks
            if (not statuses or stack.status in statuses)
            and (not actions or stack.action in actions)
            and (nested or not stack.holder)
            and (hidden or not stack.hidden)
            and (deleted or not stack.deleted)
            and only_project in (None, stack.project)
        ]
        for key in FILTERS.keys() & query.keys():
            stacks = [stack for stack in stacks if FILTERS[key](stack) in query[key]]
        order, descending = self._order(request)
        return sorted(stacks, key=order, reverse=descending)

    def stack(self, request, **where):
        return Reply(200, {"stack": self.views.shown(self._find(request, **where))})

    def environment(self, request, **where):
        registry = self._find(request, **where).root.shape.registry
        empty = {"parameters": {}, "parameter_defaults": {}, "encrypted_param_names": [], "event_sinks": []}
        return Reply(200, empty | {"resource_registry": {"resources": {}} | registry})

    def resources(self, request, **where):
        stack, depth = self._find(request, **where), request.value("nested_depth", "0")
        if request.query.keys() - {"nested_depth", *RESOURCE_FILTERS}:
            raise refusal(400, "HTTPBadRequest", "Invalid filter parameters")
        if not depth.isdigit():
            raise refusal(400, "HTTPBadRequest", "Only integer is acceptable by 'nested_depth'.")
        found = stack.walk(min(int(depth), 5))
        for key in RESOURCE_FILTERS.keys() & request.query.keys():
            found = [resource for resource in found if RESOURCE_FILTERS[key](resource) in request.query[key]]
        return Reply(200, {"resources": [self.views.resource(resource, where["project"]) for resource in found]})

    def events(self, request, **where):
        stack, query = self._find(request, **where), request.query
        if int(request.value("nested_depth", 0)) and stack.project != where["project"]:
            return Reply(200, {"events": []})
        descending = request.value("sort_dir", "asc" if "sort_keys" in query else "desc") == "desc"
        events = sorted(stack.events, key=lambda event: (int(event.time), event.number), reverse=descending)
        if marker := request.value("marker"):
            ids = [event_id(stack, event) for event in events]
            events = events[ids.index(marker) + 1 :] if marker in ids else events
        for key, value in {
            "resource_name": lambda event: (event.resource or stack).name,
            "resource_action": lambda event: event.status.partition("_")[0],
            "resource_status": lambda event: event.status.partition("_")[2],
            "resource_type": lambda event: event.resource.spec.type if event.resource else "OS::Heat::Stack",
        }.items():
            if key in query:
                events = [event for event in events if value(event) in query[key]]
        events = events[: int(request.value("limit", 0)) or None]
        return Reply(200, {"events": [self.views.event(stack, event) for event in events]})

    def event(self, request, resource, event, **where):
        stack = self._find(request, **where)
        for found in reversed(stack.events):
            if (found.resource or stack).name == resource and event_id(stack, found) == event:
                return Reply(200, {"event": self.views.event_detail(stack, found)})
        raise refusal(404, "HTTPNotFound", f"No event {event} found")

    def metadata(self, request, resource, **where):
        stack = self._find(request, **where)
        if resource not in stack.resources:
            raise refusal(
                404, "ResourceNotFound", f"The Resource ({resource}) could not be found in Stack {stack.name}."
            )
        return Reply(200, {"metadata": self.views.metadata(stack.resources[resource])})

    def deployments(self, request, project):
        self._is_admin(request, project)
        server = self.world.physical.get(request.value("server_id"))
        # A deployment is beside its server, or in the root.
        near = {**server.stack.root.resources, **server.stack.resources}.values() if server else ()
        found = [r for r in near if r.spec.role == "deployment" and r.physical_id and r.server is server]
        return Reply(200, {"software_deployments": [self.views.deployment(resource) for resource in found]})

    def config(self, request, project, config):
        self._is_admin(request, project)
        if not (resource := self.world.physical.get(config[::-1])):
            raise refusal(404, "NotFound", f"Software config with id {config} not found")
        return Reply(200, {"software_config": self.views.config(resource)})

    def services(self, request, project):
        if not self._is_admin(request, project):
            raise refusal(403, "Forbidden", "You are not authorized to use service:index.")
        now = self.world.now()
        rows = [
            {
                "id": f"00000000-0000-4000-8000-{number:012}",
                "engine_id": f"00000000-0000-4000-9000-{number:012}",
                "host": "sim",
                "hostname": "sim",
                "binary": "heat-engine",
                "topic": "engine",
                "report_interval": 60,
                "created_at": "2020-01-01T00:00:00.000000",
                "updated_at": timestamp(now - (10 if status == "up" else 600)).replace("Z", ".000000"),
                "deleted_at": None,
                "status": status,
            }
            for number, status in enumerate(self.engines)
        ]
        return Reply(200, {"services": rows})

    def versions(self, request):
        links = [{"rel": "self", "href": f"{self.url}/v1/"}]
        return Reply(300, {"versions": [{"id": "v1.0", "status": "CURRENT", "links": links}]})
