"""Nova: the stacks' servers, and their consoles."""

from .server import Refusal, Reply, Service
from .world import timestamp


class Nova(Service):
    name = "nova"
    routes = [
        ("GET", r"/v2\.1/servers/(?P<server>[^/]+)", "server"),
        ("POST", r"/v2\.1/servers/(?P<server>[^/]+)/action", "console"),
        ("GET", r"/v2\.1/servers/(?P<server>[^/]+)/diagnostics", "diagnostics"),
        ("GET", r"/v2\.1/os-services", "services"),
        ("GET", r"/v2\.1/?", "version"),
    ]

    def __init__(self, keystone, *args, **options):
        super().__init__(*args, **options)
        self.keystone = keystone
        # By server id: fields that replace the usual ones, and the console's text.
        self.overrides, self.consoles = {}, {}
        keystone.endpoints["compute"] = f"{self.url}/v2.1"

    def subject(self, request, parts):
        resource = self.world.physical.get(parts.get("server"))
        return resource and resource.stack.root

    def _find(self, request, server):
        self.keystone.validate(request)
        resource = self.world.physical.get(server)
        if not resource or (resource.action, resource.status) == ("DELETE", "COMPLETE"):
            missing = {"code": 404, "message": f"Instance {server} could not be found."}
            raise Refusal(Reply(404, {"itemNotFound": missing}))
        return resource

    def server(self, request, server):
        resource = self._find(request, server)
        created = timestamp(resource.stack.created)
        found = {
            "id": server,
            "name": f"{resource.stack.root.name}-{resource.spec.properties['name']}",
            "status": "ACTIVE",
            "tenant_id": resource.stack.project,
            "created": created,
            "updated": created,
            "addresses": {},
            "metadata": {},
            "links": [],
            "OS-EXT-STS:power_state": 1,
            "OS-EXT-STS:task_state": None,
            "OS-EXT-STS:vm_state": "active",
            "OS-EXT-SRV-ATTR:host": "compute-0",
            "OS-EXT-AZ:availability_zone": "nova",
        }
        return Reply(200, {"server": found | self.overrides.get(server, {})})

    def console(self, request, server):
        self._find(request, server)
        return Reply(200, {"output": self.consoles.get(server, "")})

    def diagnostics(self, request, server):
        self._find(request, server)
        return Reply(200, {"state": "running", "nic_details": [{"rx_octets": 2070139, "tx_packets": 662}]})

    def services(self, request):
        self.keystone.validate(request)
        return Reply(200, {"services": [{"binary": "nova-compute", "host": "compute-0", "state": "up"}]})

    def version(self, request):
        version = {"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.95"}
        return Reply(200, {"version": version | {"links": [{"rel": "self", "href": f"{self.url}/v2.1/"}]}})
