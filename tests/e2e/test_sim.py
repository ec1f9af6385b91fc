"""The simulated cloud answers as the real one does. Each test asks both the same, and compares."""

import difflib
import functools
import json
import re
from email.utils import parsedate_to_datetime
from pprint import pformat

import pytest

from harness.product import eventually, request
from harness.sim import Sim, project_id, shapes
from magnum_cluster import MASTER_DEPLOYMENT
from resources import one_wait_condition, resource

UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"
NEWEST = "events?sort_keys=event_time&sort_dir=desc"
SLOW = shapes.slow("pause", "OS::Heat::TestResource")


class Side:
    """A cloud as its admin sees it. `stacks` holds the same stacks on either side, under the same keys."""

    def __init__(self, env, owner, stacks):
        self.env, self.keystone, self.owner, self.stacks = env, env["OS_AUTH_URL"], owner, stacks
        reply = self.log_in(env["OS_PASSWORD"])
        self.token, token = reply.headers["X-Subject-Token"], reply.json()["token"]
        self.project = token["project"]["id"]
        self.endpoints = {entry["type"]: entry["endpoints"][0]["url"] for entry in token["catalog"]}
        self.heat = self.endpoints["orchestration"]

    def log_in(self, password):
        named = {"name": "admin", "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": named | {"password": password}}}
        body = {"auth": {"identity": identity, "scope": {"project": named}}}
        return request(f"{self.keystone}/auth/tokens", "POST", body)

    def ask(self, path, token=None):
        """`{magnum}` in the path stands for that stack's path."""
        path = path.format(**{key: f"/stacks/{stack.name}/{stack.id}" for key, stack in self.stacks.items()})
        return request(path if "://" in path else self.heat + path, headers={"X-Auth-Token": token or self.token})

    def get(self, path):
        reply = self.ask(path)
        assert reply.status == 200, reply.text
        return reply.json()

    def listed(self, query):
        """The keys of the stacks that a list holds, in its order. The lab holds other tests' stacks too."""
        keys = {stack.id: key for key, stack in self.stacks.items()}
        return [keys.get(row["id"], "nested") for row in self.get(f"/stacks?tenant={self.owner}&{query}")["stacks"]]

    def tree(self, key):
        rows = {}
        for row in self.get(f"{{{key}}}/resources?nested_depth=5")["resources"]:
            [link] = [link["href"] for link in row["links"] if link["rel"] == "stack"]
            rows.setdefault(link.rpartition("/")[2], []).append(row | {"url": link[link.index("/stacks/") :]})

        def walk(stack_id, prefix):
            for row in rows.get(stack_id, []):
                yield prefix + row["resource_name"], row
                yield from walk(row["physical_resource_id"], f"{prefix}{row['resource_name']}/")

        return dict(walk(self.stacks[key].id, ""))

    def newest_event(self, key, path):
        row = self.tree(key)[path]
        name = row["resource_name"]
        [event] = self.get(f"{row['url']}/{NEWEST}&limit=1&resource_name={name}")["events"]
        return self.get(f"{row['url']}/resources/{name}/events/{event['id']}")["event"]

    def outline(self, value):
        """Keys and types, with times, ids and links reduced to their form."""
        if isinstance(value, dict):
            return {key: inner if key == "rel" else self.outline(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return sorted({json.dumps(self.outline(inner), sort_keys=True) for inner in value})
        if not isinstance(value, str):
            return type(value).__name__
        if value.startswith(origin := self.heat.partition("/v1/")[0]):
            link = value.removeprefix(origin).replace(self.project, "CALLER").replace(self.owner, "OWNER")
            return re.sub(UUID, "ID", re.sub("/(stacks|resources)/[^/]+", r"/\1/NAME", link))
        return re.sub(r"\d", "0", value) if re.match(r"\d{4}-\d\d-\d\dT", value) else "str"


def slow(action, **properties):
    return resource("TestResource", action_wait_secs={action: 3000}, **properties)


def real_stacks(user):
    stacks = {"magnum": user.magnum()}
    stacks["magnum"].wait_deployment(MASTER_DEPLOYMENT)
    eventually(
        lambda: sum(r["resource_status"] == "CREATE_COMPLETE" for r in stacks["magnum"].resources().values()) == 39,
        timeout=300,
    )
    condition = one_wait_condition(count=3, timeout=1800)
    stacks["condition"] = user.create({"handle": condition["handle"], "app_ready": condition["ready"]}, tags=["a"])
    stacks["condition"].wait_event("app_ready", "state changed")
    stacks["condition"].notify("handle")
    hook = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    stacks["hook"] = user.create({"held": resource("RandomString")}, environment=hook, timeout=None)
    stacks["hook"].wait_event("held", "paused")
    stacks["complete"] = user.create({"only": resource("None")}).wait_status("CREATE_COMPLETE")
    stacks["deleted"] = user.create({"only": resource("None")}).wait_status("CREATE_COMPLETE")
    stacks["deleted"].delete()
    stacks["deleted"].wait_status("DELETE_COMPLETE")
    stacks["updating"] = user.create({"pause": slow("update")}).wait_status("CREATE_COMPLETE")
    stacks["updating"].update({"pause": slow("update", value="new")})
    stacks["updating"].wait_resource("pause", "UPDATE_IN_PROGRESS")
    return stacks


def simulated_stacks(sim):
    only = shapes.Shape(shapes.plain("only"))
    return {
        "magnum": sim.stack("magnum", age=60),
        "condition": sim.stack("condition", shapes.wait_condition(3, 1800), age=50, tags=["a"]).signal(),
        "hook": sim.stack("hook", shapes.hook(), age=40, timeout=None),
        "complete": sim.stack("complete", only, age=30),
        "deleted": sim.stack("deleted", only, age=20).delete(),
        "updating": sim.stack("updating", SLOW, age=10).finish(ago=5).update(hang="pause"),
    }


def assert_same(question, simulated, real):
    answer = question(simulated)

    def agree():
        try:
            real_answer = question(real)
        except KeyError as absent:
            raise AssertionError(f"the real answer lacks {absent}") from absent
        lines = (pformat(given).splitlines() for given in (answer, real_answer))
        difference = "\n".join(difflib.unified_diff(*lines, "simulated", "real", lineterm=""))
        assert not difference, difference
        return True

    # The real Heat writes an event a moment after the change that it tells of.
    eventually(agree, "the same answer", timeout=60, interval=2)
    return answer


@pytest.fixture(scope="module")
def same(lab):
    """Gives a function of a Side to both, requires one answer, and returns it."""
    with lab.user() as user, Sim() as sim:
        real = Side(lab.env, user.project_id, real_stacks(user))
        simulated = Side(sim.env(), project_id("demo"), simulated_stacks(sim))

        same = functools.partial(assert_same, simulated=simulated, real=real)

        same.real, same.simulated, same.sim, same.user = real, simulated, sim, user
        yield same


def without(row, *keys):
    return {key: "left out" if key in keys else value for key, value in row.items()}


def test_a_login(same):
    def login(side):
        reply = side.log_in(side.env["OS_PASSWORD"])
        token = reply.json()["token"]
        [heat] = [entry for entry in token.pop("catalog") if entry["type"] == "orchestration"]
        return reply.status, reply.headers["X-Subject-Token"][:6], side.outline(token), side.outline(heat)

    assert same(login)[0] == 201
    assert same(lambda side: (side.log_in("wrong").status, side.log_in("wrong").json()))[0] == 401


def test_a_login_by_application_credential(same):
    envs = {same.real: same.user.application_credential()["env"], same.simulated: same.sim.env(True)}

    def login(side, scope=None, **changes):
        given = {key: envs[side][f"OS_APPLICATION_CREDENTIAL_{key.upper()}"] for key in ("id", "secret")} | changes
        auth = {"identity": {"methods": ["application_credential"], "application_credential": given}}
        reply = request(f"{side.keystone}/auth/tokens", "POST", {"auth": auth | ({"scope": scope} if scope else {})})
        return reply.status, side.outline(without(reply.json().get("token", {}), "catalog"))

    assert same(login)[0] == 201
    assert same(lambda side: login(side, secret="wrong"))[0] == 401
    assert same(lambda side: login(side, id="0" * 32))[0] == 404
    assert same(lambda side: login(side, {"project": {"id": side.project}}))[0] == 401


def test_a_project(same):
    same(lambda side: side.outline(side.get(f"{side.keystone}/projects/{side.owner}")))


def test_projects_by_name(same):
    def found(side):
        name = side.get(f"{side.keystone}/projects/{side.owner}")["project"]["name"]
        lists = [side.get(f"{side.keystone}/projects?name={given}") for given in (name.upper(), name[:-1])]
        return [[project["id"] == side.owner for project in listed["projects"]] for listed in lists]

    assert same(found) == [[True], []]


def test_the_date_header(same):
    assert same(lambda side: parsedate_to_datetime(side.ask("/stacks?limit=1").headers["Date"]).tzname()) == "UTC"


@pytest.mark.parametrize("key", ["magnum", "condition", "hook", "complete", "deleted", "updating"])
def test_a_stack(same, key):
    def rows(side):
        [listed] = side.get(f"/stacks?id={side.stacks[key].id}&show_deleted=true")["stacks"]
        shown = side.get(f"{{{key}}}?resolve_outputs=false")["stack"]
        parameters = shown.pop("parameters")
        return [
            *(side.outline(row) for row in (listed, shown)),
            *(shown[field] for field in ("stack_status", "stack_status_reason", "timeout_mins", "tags")),
            {name: side.outline(value) for name, value in parameters.items() if re.match("OS::|cluster_uuid", name)},
            parameters["OS::project_id"] == listed["project"] == side.owner,
        ]

    assert same(rows)[-1]


def test_nested_stacks_in_the_list(same):
    def rows(side):
        found = side.get(f"/stacks?tenant={side.owner}&status=IN_PROGRESS&show_nested=true")["stacks"]
        names = {row["id"]: re.sub("-[a-z0-9]{12}", "", row["stack_name"]) for row in found}
        names = {key: name.replace(side.stacks["magnum"].name, "") for key, name in names.items()}
        return sorted((names[row["id"]], names[row["parent"]], side.outline(row)) for row in found if row["parent"])

    assert len(same(rows)) == 2


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("", 5),
        ("status=IN_PROGRESS&show_hidden=true", 4),
        ("status=IN_PROGRESS&show_nested=true", 6),
        ("status=UPDATE_IN_PROGRESS", 1),
        ("status=UPDATE_IN_PROGRESS&status=CREATE_COMPLETE", 5),
        ("status=in_progress", 0),
        ("status=COMPLETE&status=FAILED", 1),
        ("status=COMPLETE&show_deleted=true", 2),
        ("action=DELETE", 0),
        ("action=DELETE&action=UPDATE&show_deleted=true", 2),
        ("nonsense=1", 5),
    ],
)
def test_the_filters_of_the_list(same, query, count):
    assert len(same(lambda side: sorted(side.listed(query)))) == count


@pytest.mark.parametrize("field", ["id", "name"])
def test_the_list_by_id_or_name(same, field):
    def query(side):
        return "&".join(f"{field}={getattr(side.stacks[key], field)}" for key in ("hook", "complete", "deleted"))

    assert same(lambda side: sorted(side.listed(query(side)))) == ["complete", "hook"]


@pytest.mark.parametrize(
    ("query", "field", "descending"),
    [
        ("", "creation_time", True),
        ("sort_keys=creation_time&sort_dir=asc", "creation_time", False),
        ("sort_keys=updated_time&sort_dir=desc", "updated_time", True),
        ("sort_keys=stack_name&sort_dir=desc", "stack_name", True),
        ("sort_keys=stack_name", "stack_name", False),
    ],
)
def test_the_order_of_the_list(same, query, field, descending):
    def in_order(side):
        rows = side.get(f"/stacks?tenant={side.owner}&{query}")["stacks"]
        return rows == sorted(rows, key=lambda row: (row[field] or "", row["id"]), reverse=descending)

    assert same(in_order)


def test_the_pages_of_the_list(same):
    def pages(side):
        query = "show_deleted=true&sort_keys=creation_time&sort_dir=asc"
        whole, running = side.listed(query), side.listed(f"{query}&status=IN_PROGRESS")
        full, short = (side.get(f"/stacks?tenant={side.owner}&limit={limit}") for limit in (5, 6))
        after_complete = whole[whole.index("complete") + 1 :]
        return {
            "first": side.listed(f"{query}&limit=2") == whole[:2],
            "second": side.listed(f"{query}&limit=2&marker={side.stacks[whole[1]].id}") == whole[2:4],
            "past the end": side.listed(f"{query}&limit=2&marker={side.stacks[whole[-1]].id}") == [],
            "unknown marker": side.listed(f"{query}&limit=2&marker={NO_SUCH_ID}") == whole[:2],
            "marker outside the filter": side.listed(f"{query}&status=IN_PROGRESS&marker={side.stacks['complete'].id}")
            == [key for key in after_complete if key in running],
            "link when full": [link["rel"] for link in full["links"]] == ["next"],
            "no link when short": "links" not in short,
        }

    assert all(same(pages).values())


def test_the_magnum_tree(same):
    def tree(side):
        return {
            path: (
                side.outline(row),
                re.sub("file://.*/", "", row["resource_type"]),
                (row["resource_status"], row["resource_status_reason"], row.get("parent_resource")),
                bool(row["physical_resource_id"]),
                sorted(row["required_by"]) if row["resource_status"] != "CREATE_COMPLETE" else None,
            )
            for path, row in side.tree("magnum").items()
        }

    assert len(same(tree)) == 48


@pytest.mark.parametrize("key", ["condition", "hook", "updating", "deleted"])
def test_resources_and_their_events(same, key):
    def story(side):
        events = side.get(f"{{{key}}}/events?sort_keys=event_time&sort_dir=asc")["events"]
        return (
            {path: (side.outline(row), row["resource_status"]) for path, row in side.tree(key).items()},
            [
                (
                    e["resource_name"].replace(side.stacks[key].name, "self"),
                    e["resource_status"],
                    e["resource_status_reason"],
                )
                for e in events
            ],
            side.outline(events),
        )

    assert same(story)[1]


@pytest.mark.parametrize("query", ["", "nested_depth=1", "nested_depth=99", "status=IN_PROGRESS"])
def test_the_depth_and_filters_of_resources(same, query):
    assert same(lambda side: sorted(r["resource_name"] for r in side.get(f"{{magnum}}/resources?{query}")["resources"]))


def test_the_order_and_pages_of_events(same):
    def pages(side):
        def ids(query):
            return [event["id"] for event in side.get(f"{{updating}}/{query}")["events"]]

        whole = ids("events?sort_keys=event_time&sort_dir=asc")
        return {
            query: [whole.index(found) for found in ids(query.replace("MARKER", whole[3]))]
            for query in (
                "events",
                "events?sort_keys=event_time",
                f"{NEWEST}&limit=1",
                f"{NEWEST}&limit=2&marker=MARKER",
                "events?sort_keys=event_time&sort_dir=asc&marker=MARKER",
                f"{NEWEST}&limit=2&marker={NO_SUCH_ID}",
                f"{NEWEST}&resource_name=pause",
                f"{NEWEST}&resource_name=absent",
                f"{NEWEST}&resource_status=IN_PROGRESS&resource_action=UPDATE",
                f"{NEWEST}&resource_status=CREATE_IN_PROGRESS",
                f"{NEWEST}&nested_depth=5",
            )
        }

    assert same(pages)["events"] == [5, 4, 3, 2, 1, 0]


def test_a_wait_condition(same):
    def condition(side):
        event = side.newest_event("condition", "app_ready")
        handle = event["resource_properties"].pop("handle") == side.tree("condition")["handle"]["physical_resource_id"]
        signals = side.get("{condition}/resources/handle/metadata")
        return handle, side.outline(event), event["resource_properties"], signals

    assert same(condition)[0]


def test_a_deployment_and_its_server(same):
    def deployment(side):
        tree, event = side.tree("magnum"), side.newest_event("magnum", MASTER_DEPLOYMENT)
        server, machine = event["resource_properties"]["server"], tree["kube_masters/0/kube-master"]
        [record] = side.get(f"/software_deployments?server_id={server}")["software_deployments"]
        config = side.get(f"/software_configs/{record['config_id']}")["software_config"]
        inputs = {given["name"]: side.outline(given) for given in config.pop("inputs")}
        agent = side.get(f"{machine['url']}/resources/kube-master/metadata")["metadata"]
        nova = side.get(f"{side.endpoints['compute']}/servers/{server}")["server"]
        return [
            (server, record["id"])
            == (machine["physical_resource_id"], tree[MASTER_DEPLOYMENT]["physical_resource_id"]),
            (record["action"], record["status"], record["status_reason"]),
            *(side.outline(part) for part in (event, record, config, inputs, without(agent, "deployments"))),
            nova["name"].removeprefix(side.stacks["magnum"].name),
            {key: value for key, value in nova.items() if key.startswith(("status", "OS-EXT-STS"))},
        ]

    assert same(deployment)[0]


def test_the_environment(same):
    same(lambda side: side.outline(side.get("{complete}/environment")))


def test_the_engines(same):
    # A row has no updated_at until its engine's first report.
    same(lambda side: [side.outline(without(row, "updated_at")) for row in side.get("/services")["services"][:1]])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (f"/stacks/absent/{NO_SUCH_ID}?resolve_outputs=false", 404),
        (f"/stacks/absent/{NO_SUCH_ID}/resources", 404),
        (f"/stacks/absent/{NO_SUCH_ID}/events", 404),
        ("{hook}/resources?limit=1", 400),
        ("{hook}/resources?nested_depth=MAX", 400),
        (f"{{hook}}/resources/held/events/{NO_SUCH_ID}", 404),
        ("{hook}/resources/absent/metadata", 404),
        (f"/software_configs/{NO_SUCH_ID}", 404),
    ],
)
def test_errors(same, path, status):
    def error(side):
        reply = side.ask(path)
        return reply.status, reply.json()["error"]["type"], reply.json()["title"], side.outline(reply.json())

    assert same(error)[0] == status


def test_a_bad_token(same):
    assert same(lambda side: (side.ask("/stacks", "bad").status, side.ask("/stacks", "bad").json()))[0] == 401


def test_a_reader_gets_an_empty_list_and_no_error(same, lab):
    reader = lab.user(role="reader")
    same.sim.keystone.roles, roles = ["reader"], same.sim.keystone.roles
    token = same.simulated.log_in(same.sim.keystone.password).headers["X-Subject-Token"]
    same.sim.keystone.roles = roles
    callers = {same.real: (reader.token, reader.project_id), same.simulated: (token, same.simulated.project)}

    def answers(side):
        token, project = callers[side]
        heat = side.heat.replace(side.project, project)
        paths = [f"{heat}/services", heat + "{hook}?resolve_outputs=false", f"{side.keystone}/projects/{side.owner}"]
        return side.ask(f"{heat}/stacks", token).json(), [side.ask(path, token).status for path in paths]

    assert same(answers) == ({"stacks": []}, [403, 404, 403])


@pytest.mark.full
def test_a_time_out_and_a_failure(lab):
    with lab.user() as user, Sim() as sim:
        real = {"failed": user.magnum(), "late": user.create({"pause": slow("create")}, timeout=1)}
        real["failed"].signal(MASTER_DEPLOYMENT, exit_status=1)
        for stack in real.values():
            stack.wait_status("CREATE_FAILED")
        simulated = {"failed": sim.stack("failed").fail(), "late": sim.stack("late", SLOW).time_out()}

        def ending(side):
            rows = side.tree("failed") | side.tree("late")
            failed = {path for path, row in rows.items() if row["resource_status"] == "CREATE_FAILED"}
            reasons = [side.get(f"{{{key}}}?resolve_outputs=false")["stack"]["stack_status_reason"] for key in real]
            return failed, reasons[0][:23], reasons[0][-80:], reasons[1], rows["pause"]["resource_status_reason"][:38]

        assert_same(ending, Side(sim.env(), project_id("demo"), simulated), Side(lab.env, user.project_id, real))
