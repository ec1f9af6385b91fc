"""What the simulated services share: the clock, the projects and the stacks."""

import hashlib
import itertools
import random
import threading
import time


def project_id(name):
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def timestamp(seconds):
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class World:
    def __init__(self):
        self.lock = threading.RLock()
        self.skew = 0
        self.numbers = itertools.count(1)
        self.projects = {project_id("admin"): "admin"}
        self.stacks, self.running = {}, {}
        # Servers and deployments, by physical id.
        self.physical = {}
        # Stack lists that are already filtered and sorted, until the next change.
        self.listings = {}
        self.expiring = []
        self._random = random.Random()

    def now(self):
        return time.time() + self.skew

    def new_id(self):
        digits = f"{self._random.getrandbits(120):030x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-8{digits[15:18]}-{digits[18:]}"

    def project(self, name):
        self.projects[project_id(name)] = name
        return project_id(name)

    def register(self, resource):
        physical_id = self.new_id()
        if resource.spec.role in ("server", "deployment"):
            self.physical[physical_id] = resource
        return physical_id

    def changed(self, stack):
        stack.row = None
        self.listings.clear()
        if stack.status == "IN_PROGRESS":
            self.running[stack.id] = stack
        else:
            self.running.pop(stack.id, None)

    def expire(self):
        for stack, rollback in self.expiring:
            if stack.status == "IN_PROGRESS" and stack.action != "ROLLBACK" and stack.deadline <= self.now():
                stack.time_out(ago=self.now() - stack.deadline, rollback=rollback)
