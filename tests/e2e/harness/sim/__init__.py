"""A simulated Keystone, Heat and Nova on loopback, for scale and faults. It needs only the standard library.

    with Sim() as sim:
        stack = sim.stack("deb", age=20 * MINUTE)      # stalled at kube_masters/0/master_config_deployment
        daemon = product.daemon(env=sim.env())
        with sim.heat.fault(faults.status(503)):
            ...
        sim.advance(25 * MINUTE)                       # the clock in the Date header
        stack.signal()                                 # or finish, fail, time_out, update, delete

test_sim.py compares its replies with the real services'.
"""

from . import faults, shapes
from .heat import Heat
from .keystone import Keystone
from .nova import Nova
from .stacks import Stack
from .world import World, project_id

__all__ = ["DAY", "HOUR", "MINUTE", "Sim", "faults", "project_id", "shapes"]

MINUTE, HOUR, DAY = 60, 3600, 86400


class Sim:
    def __init__(self, ports=(0, 0, 0), tls=None):
        """`ports` are Keystone's, Heat's and Nova's; `tls` is a server's ssl.SSLContext for all three."""
        self.world, self.requests = World(), []
        self.keystone = Keystone(self.world, self.requests, ports[0], tls)
        self.heat = Heat(self.keystone, self.world, self.requests, ports[1], tls)
        self.nova = Nova(self.keystone, self.world, self.requests, ports[2], tls)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in (self.keystone, self.heat, self.nova):
            service.close()

    def env(self, application_credential=False):
        """The OS_* variables that log in."""
        env = {"OS_AUTH_URL": f"{self.keystone.url}/v3", "OS_REGION_NAME": "RegionOne"}
        if application_credential:
            [(identity, secret)] = self.keystone.credentials.items()
            env |= {"OS_APPLICATION_CREDENTIAL_ID": identity, "OS_APPLICATION_CREDENTIAL_SECRET": secret}
            return env | {"OS_AUTH_TYPE": "v3applicationcredential"}
        env |= {"OS_USERNAME": "admin", "OS_PASSWORD": self.keystone.password, "OS_PROJECT_NAME": "admin"}
        return env | {"OS_USER_DOMAIN_ID": "default", "OS_PROJECT_DOMAIN_ID": "default"}

    def now(self):
        return self.world.now()

    def advance(self, seconds):
        """Moves the cloud's clock, forwards or back. Tokens expire by it too."""
        self.world.skew += seconds

    def stack(self, name, shape=None, *, project="demo", age=0, waited=None, timeout=60, **options):
        """Creates a stack `age` seconds ago, which runs until its leaves wait: Magnum's, unless given a shape.

        waited    how long those leaves have waited, if not for all of `age`
        timeout   timeout_mins, or None
        tags      a list; with hidden=True the stack is listed only with show_hidden
        expires   time out at the deadline, with rollback=True if wanted. Otherwise the stack stays in progress
                  until told, like one that Heat has lost.
        """
        expires, rollback = options.pop("expires", False), options.pop("rollback", False)
        with self.world.lock:
            now, project = self.now(), self.world.project(project)
            stack = Stack(self.world, name, project, shape or shapes.MAGNUM, timeout, now - age, **options)
            stack.create(now - (age if waited is None else waited))
            if expires:
                self.world.expiring.append((stack, rollback))
        return stack

    def crowd(self, count, shape=None, *, name="crowd", projects=1, **options):
        """Many running stacks, shared among that many projects."""
        if projects == 1:
            return [self.stack(f"{name}-{n}", shape, **options) for n in range(count)]
        return [self.stack(f"{name}-{n}", shape, project=f"{name}-{n % projects}", **options) for n in range(count)]

    def finished(self, count, shape=None, *, name="old", projects=100, age=2 * DAY):
        """Many complete stacks, a minute apart. Each gets its tree, nested stacks included, when it is first read."""
        with self.world.lock:
            owners, newest = [self.world.project(f"{name}-{n}") for n in range(projects)], self.now() - age
            self.world.listings.clear()
            return [
                Stack(self.world, f"{name}-{n}", owners[n % projects], shape or shapes.MAGNUM, 60, newest - 60 * n)
                for n in range(count)
            ]

    def calls(self, call=None, stack=None, since=0, service=None):
        """The recorded requests of one call or one root's tree, from `since = len(sim.requests)` on."""
        return [
            request
            for request in self.requests[since:]
            if call in (None, request.call) and stack in (None, request.stack) and service in (None, request.service)
        ]
