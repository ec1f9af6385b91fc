"""Keystone: one user, `admin` of the project `admin`, with a password and an application credential."""

import json
import secrets
from dataclasses import dataclass

from .server import Refusal, Reply, Service
from .world import project_id, timestamp

DOMAIN = {"id": "default", "name": "Default"}
USER_ID = project_id("the user admin")


def error(code, title, message):
    return Reply(code, {"error": {"code": code, "title": title, "message": message}})


UNAUTHORIZED = error(401, "Unauthorized", "The request you have made requires authentication.")


@dataclass
class Token:
    expires: float
    roles: list


class Keystone(Service):
    name = "keystone"
    routes = [
        ("POST", r"/v3/auth/tokens", "login"),
        ("GET", r"/v3/projects", "projects"),
        ("GET", r"/v3/projects/(?P<project>[^/]+)", "project"),
        ("GET", r"/v3/?", "version"),
    ]

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.password = "canary-sim-password"
        self.credentials = {project_id("a credential"): "canary-sim-credential"}
        # Without "admin" a token sees only its own project. With no role at all there is no login.
        self.roles = ["admin", "member", "reader"]
        self.token_life = 3600
        self.tokens = {}
        self.endpoints = {"identity": f"{self.url}/v3"}

    def revoke(self):
        self.tokens = {}

    def set_roles(self, *roles):
        """As on Keystone, a change of roles revokes the tokens."""
        with self.world.lock:
            self.roles, self.tokens = list(roles), {}

    def validate(self, request):
        token = self.tokens.get(request.token)
        if token is None or token.expires <= self.world.now():
            raise Refusal(UNAUTHORIZED)
        return token

    def _accepts(self, auth):
        identity = auth["identity"]
        if identity["methods"] == ["application_credential"]:
            given = identity["application_credential"]
            return "scope" not in auth and self.credentials.get(given.get("id")) == given["secret"]
        user, project = identity["password"]["user"], auth["scope"]["project"]
        return (
            user["password"] == self.password
            and (user.get("name") == "admin" or user.get("id") == USER_ID)
            and (project.get("name") == "admin" or project.get("id") == project_id("admin"))
        )

    def login(self, request):
        auth = json.loads(request.body)["auth"]
        if not (self.roles and self._accepts(auth)):
            wanted = auth["identity"].get("application_credential", {}).get("id")
            if wanted and wanted not in self.credentials:
                return error(404, "Not Found", f"Could not find Application Credential: {wanted}.")
            return UNAUTHORIZED
        now, secret = int(self.world.now()), f"gAAAAA{secrets.token_urlsafe(32)}"
        self.tokens[secret] = Token(now + self.token_life, self.roles)
        token = {
            "methods": auth["identity"]["methods"],
            "user": {"domain": DOMAIN, "id": USER_ID, "name": "admin", "password_expires_at": None},
            "audit_ids": [secrets.token_urlsafe(16)],
            "issued_at": timestamp(now).replace("Z", ".000000Z"),
            "expires_at": timestamp(now + self.token_life).replace("Z", ".000000Z"),
            "project": {"domain": DOMAIN, "id": project_id("admin"), "name": "admin"},
            "is_domain": False,
            "roles": [{"id": project_id(role), "name": role} for role in self.roles],
            "catalog": [self._catalog_entry(kind, url) for kind, url in self.endpoints.items()],
        }
        if credential := auth["identity"].get("application_credential"):
            token["application_credential"] = {"id": credential["id"], "name": "watchdog", "restricted": True}
        return Reply(201, {"token": token}, {"X-Subject-Token": secret})

    @staticmethod
    def _catalog_entry(kind, url):
        place = {"region_id": "RegionOne", "region": "RegionOne", "url": url}
        endpoints = [{"id": project_id(kind + side), "interface": side} | place for side in ("public", "internal")]
        return {"id": project_id(kind), "type": kind, "name": kind, "endpoints": endpoints}

    def project(self, request, project):
        if "admin" not in self.validate(request).roles and project != project_id("admin"):
            return error(403, "Forbidden", "You are not authorized to perform the requested action.")
        if project not in self.world.projects:
            return error(404, "Not Found", f"Could not find project: {project}.")
        return Reply(200, {"project": self._project(project)})

    def _project(self, project):
        found = {"id": project, "name": self.world.projects[project], "domain_id": "default", "parent_id": "default"}
        found |= {"description": "", "enabled": True, "is_domain": False, "tags": [], "options": {}}
        return found | {"links": {"self": f"{self.url}/v3/projects/{project}"}}

    def projects(self, request):
        if "admin" not in self.validate(request).roles:
            return error(403, "Forbidden", "You are not authorized to perform the requested action.")
        named = [key for key, name in self.world.projects.items() if name.lower() == request.value("name").lower()]
        found = [self._project(key) for key in named]
        return Reply(
            200, {"projects": found, "links": {"self": self.url + request.path, "next": None, "previous": None}}
        )

    def version(self, request):
        links = [{"rel": "self", "href": f"{self.url}/v3/"}]
        return Reply(200, {"version": {"id": "v3.14", "status": "stable", "links": links}})
