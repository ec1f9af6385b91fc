"""Sets a field case up on the lab. Cases change its catalog, edit Heat's database and restart Heat."""

import contextlib
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from urllib.parse import urlencode, urlsplit

import yaml

from cloud import WELL_NAMED

QUIET_BOOT = "[    0.000000] Linux version 6.5.6\n[  OK  ] Reached target Multi-User System.\nguest login: \n"
APACHE = '192.0.2.7 - - [%d/%b/%Y:%H:%M:%S %z] "{method} {path} HTTP/1.1" {status} 512 "-" "python-heatclient"'


def load(file):
    return yaml.safe_load(file.read_text())


def cfn_poll(stack_name, resource, key):
    query = {"Action": "DescribeStackResource", "StackName": stack_name, "LogicalResourceId": resource}
    return "/v1/?" + urlencode(query | {"AWSAccessKeyId": key, "SignatureVersion": 2, "Signature": "canary-signature="})


def serve(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Replay:
    """One case on the lab. Its `steps` are the methods that begin with `do_`, and `undo` takes them back."""

    def __init__(self, lab, folder, scratch, undo):
        self.lab, self.folder, self.scratch, self.undo = lab, folder, scratch, undo
        self.case = load(folder / "case.yaml")
        self.user, self.stack, self.cloud_settings, self.values = lab.log_in("demo"), None, {}, {}
        self.log_lines, self.began = [], time.time()

    def set_up(self):
        self.lab.hand_guests(**WELL_NAMED)
        for step in self.case["steps"]:
            [(verb, given)] = step.items()
            getattr(self, f"do_{verb}")(given)
        steered = {step["nova"]["path"] for step in self.case["steps"] if "console" in step.get("nova", {})}
        for path, server in self.servers().items():
            if path not in steered:
                self.lab.change("server", server, console=QUIET_BOOT)

    def servers(self):
        """Their ids, by path."""
        rows = {path: row for path, row in self.stack.resources().items() if row["resource_type"] == "OS::Nova::Server"}
        return {path: row["physical_resource_id"] for path, row in rows.items() if row["physical_resource_id"]}

    def sql(self, statement):
        command = [
            "mariadb",
            "--no-defaults",
            "-NS",
            self.lab.folder / "db.sock",
            "-u",
            "root",
            "heat",
            "-e",
            statement,
        ]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()

    def access_log(self):
        """Two hours of others' requests, and this guest's, in the case's format."""
        given = self.folder / "line.txt"
        shape, now = given.read_text().strip() if given.exists() else APACHE, int(time.time())
        paths = "/v1/p/stacks", cfn_poll("other", "server", "k")
        others = [(at, "GET", path, 200) for at in range(now - 7200, now, 600) for path in paths]
        with (self.scratch / "access.log").open("w") as log:
            for at, method, path, status in sorted(others + self.log_lines):
                line = (
                    time.strftime(shape, time.gmtime(at)).replace("{method}", method).replace("{status}", str(status))
                )
                print(line.replace("{path}", path), file=log)
        return log.name

    def fill(self, given):
        return {key: value.format(**self.values) if isinstance(value, str) else value for key, value in given.items()}

    def sources(self, name):
        nested = {file.name: load(file) for file in self.folder.glob("nested*.yaml")}
        return load(self.folder / name), {"files": nested, "parameters": self.parameters}

    # The cloud.

    def do_endpoints(self, given):
        """What guests are handed. One that is left out is the lab's own, which is also its internal endpoint."""
        self.lab.hand_guests(**self.fill(given))

    def do_second_region(self, url):
        self.lab.add("region", id="RegionTwo")
        self.undo.callback(self.lab.keystone, "DELETE", "/regions/RegionTwo")
        service = self.lab.keystone("GET", "/services?type=orchestration")["services"][0]["id"]
        made = self.lab.add("endpoint", service_id=service, url=url, interface="public", region_id="RegionTwo")
        self.undo.callback(self.lab.keystone, "DELETE", f"/endpoints/{made}")

    def do_closed_port(self, _):
        """{closed} is a port that we hold and do not listen on."""
        held = self.undo.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        self.values["closed"] = f"http://127.0.0.1:{held.getsockname()[1]}"

    def do_private_ca(self, _):
        """{tls} is served under a certificate that the operator's host trusts, as it must to log in."""
        cert, key = self.scratch / "site.pem", self.scratch / "site.key"
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)

        def answer(client, *_):
            with contextlib.suppress(OSError), context.wrap_socket(client, server_side=True) as secure:
                secure.recv(65536)
                secure.sendall(b"HTTP/1.1 300 Multiple Choices\r\nContent-Length: 2\r\n\r\n{}")

        server = serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), answer))
        self.undo.callback(server.shutdown)
        self.values["tls"] = f"https://127.0.0.1:{server.server_address[1]}"
        self.cloud_settings = {"cacert": cert}

    def do_volume(self, _):
        self.values["volume"] = self.lab.volume()

    def do_restart_heat(self, _=None):
        self.lab.control("kill-heat")
        self.sql("delete from service")
        self.lab.control("start-heat")
        while not self.sql("select id from service"):
            time.sleep(1)

    def do_no_region_in_heat_conf(self, _):
        file = self.lab.folder / "heat.conf"
        text = file.read_text()
        self.undo.callback(self.do_restart_heat)
        self.undo.callback(file.write_text, text)
        file.write_text(text.replace("region_name_for_services = RegionOne\n", ""))
        self.do_restart_heat()

    def do_other_engine(self, _):
        """Another controller's engine, which has run for a day."""
        self.sql(
            "insert into service"
            " (id, engine_id, host, hostname, `binary`, topic, report_interval, created_at, updated_at)"
            " values ('other', uuid(), 'other', 'other', 'heat-engine', 'engine', 600,"
            " utc_timestamp() - interval 1 day, utc_timestamp())"
        )
        self.undo.callback(self.sql, "delete from service where id = 'other'")

    # The stack.

    def do_magnum(self, given):
        self.user.log_in()
        named = {"auth_url": WELL_NAMED["keystone"] + "/v3", "magnum_url": "https://magnum.cloud.example.com/v1"}
        self.stack = self.user.magnum(neutron=True, **named | self.fill(given or {}))
        self.undo.callback(self.remove)

    def do_create(self, given):
        given = dict(given or {})
        timeout, environment = given.pop("timeout", 60), given.pop("environment", None)
        network = self.lab.network(**given.pop("subnet", {}))
        self.parameters = {"network": network["network"]} | self.fill(given)
        template, options = self.sources("template.yaml")
        self.user.log_in()
        self.stack = self.user.create(template, timeout=timeout, environment=environment, **options)
        self.undo.callback(self.remove)

    def do_update(self, _):
        template, options = self.sources("update.yaml")
        self.stack.update(template, **options)

    def do_delete(self, _):
        self.stack.delete()

    def do_status(self, status):
        self.stack.wait_status(status)

    def do_deployment(self, path):
        self.stack.wait_deployment(path)

    def do_resource(self, given):
        self.stack.wait_resource(*given.split())

    def do_signal(self, given):
        path, *status = given.split()
        self.stack.signal(path, *map(int, status))
        self.stack.wait_resource(path, "FAILED" if status else "COMPLETE")

    def do_notify(self, handle):
        self.stack.notify(handle)

    def do_pause(self, seconds):
        time.sleep(seconds)

    def do_nova(self, given):
        given = dict(given)
        server = self.stack.wait_resource(given.pop("path"), "", with_id=True)["physical_resource_id"]
        if "console" in given:
            given["console"] = (self.folder / given["console"]).read_text()
        self.lab.change("server", server, **given)

    def do_sql(self, statement):
        """For the outward state that a since-fixed bug of Heat's left behind."""
        self.sql(statement.format(stack=self.stack.id))

    def do_begun_apart(self, seconds):
        """Heat's times are whole seconds. This fixes how far apart the waiting deployments began."""
        ours = f"select nova_instance from resource where root_stack_id = '{self.stack.id}'"
        for index, record in enumerate(
            self.sql(f"select id from software_deployment where id in ({ours}) order by id")
        ):
            at = time.strftime("%F %T", time.gmtime(self.began + index * seconds))
            self.sql(f"update software_deployment set created_at = '{at}', updated_at = '{at}' where id = '{record}'")

    def do_age(self, seconds):
        """Moves all that has happened so far into the past."""
        ids = self.sql(
            f"with recursive t as (select id from stack where id = '{self.stack.id}'"
            " union select s.id from stack s join t on s.owner_id = t.id) select id from t"
        )
        tree = ", ".join(f"'{each}'" for each in ids)
        back = ", ".join(f"{c} = {c} - interval {seconds} second" for c in ("created_at", "updated_at"))
        self.sql(
            f"update stack set {back} where id in ({tree}); update event set {back} where stack_id in ({tree});"
            f"update resource set {back} where stack_id in ({tree}); update software_deployment set {back}"
            f" where id in (select nova_instance from resource where stack_id in ({tree}));"
            "update service set created_at = utc_timestamp() - interval 1 day"
        )
        self.began = time.time() - seconds

    def do_polls(self, given):
        """The agent's lines in the access log: `once` two minutes into the wait, or `steady` from then on.

        `signal` is the status with which Heat answers the signal for the first blocker, a minute after the first poll.
        """
        collectors = self.stack.metadata(given["path"])["os-collect-config"]
        blocker = self.case["blockers"][0]
        if agent := collectors.get("heat"):
            stack_id = agent["stack_id"]
            path = f"/v1/{agent['project_id']}/stacks/{stack_id}/resources/{agent['resource_name']}/metadata"
            signal = f"{path.rsplit('/', 2)[0]}/{blocker}/signal"
        else:
            agent = collectors["cfn"]
            path = cfn_poll(agent["stack_name"], agent["path"].split(".")[0], agent["access_key_id"])
            signed = urlsplit(self.stack.deployment_inputs(self.stack.wait_deployment(blocker))["signal_id"])
            signal = f"{signed.path}?{signed.query}"
        first = int(self.began) + 120
        times = [first] if given["how"] == "once" else range(first, int(time.time()), 30)
        self.log_lines += [(at, "GET", path, given.get("status", 200)) for at in times]
        if "signal" in given:
            self.log_lines.append((first + 60, "POST", signal, given["signal"]))

    def remove(self):
        stack = self.stack
        if self.case.get("unstick"):
            self.sql(f"update resource set engine_id = null, status = 'FAILED' where root_stack_id = '{stack.id}'")
            self.sql(f"update stack set status = 'FAILED', updated_at = utc_timestamp() where id = '{stack.id}'")
        for server in self.servers().values():
            self.lab.change("server", server, status="ACTIVE", locked=False)
        self.user.log_in()
        stack.delete()
        for _ in range(60):
            status = stack.show()["stack_status"]
            if status == "DELETE_COMPLETE":
                return
            if status == "DELETE_FAILED":
                stack.delete()
            time.sleep(1)
        raise RuntimeError(f"{self.folder.name} is left {status}")
