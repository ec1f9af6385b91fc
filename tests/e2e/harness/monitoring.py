"""The real Prometheus and Alertmanager on loopback, with the shipped rules, routes and template, sped up."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
import yaml

from harness.product import CACHE, ROOT, eventually, free_port, request

TOOLS = CACHE / "monitoring/usr/bin"
ETC = ROOT / "etc"
PATHS = ("rules", "direct")
PAGE = "https://watchdog.example.com/heat"
POSTING = {"resend_interval": "1s", "lifetime": "10m", "blind_after": "1s"}


class Receiver(ThreadingHTTPServer):
    """Stands where a chat service and a pager would. It keeps each request as (path, headers, JSON body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url, self.received = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [body for at, _, body in list(self.received) if at == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, self.headers, body))
        self.answer(b"ok")

    def do_GET(self):
        self.server.received.append((self.path, self.headers, None))
        self.answer(b"[]")

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _has(alert, labels):
    return labels.items() <= alert["labels"].items()


def names(alerts):
    return sorted(f"{alert['labels']['alertname']} {alert['labels']['severity']}" for alert in alerts)


class Alertmanager:
    def __init__(self, processes, receiver, web_config=None, context=None, headers=None):
        self.processes, self.receiver, self.context, self.headers = processes, receiver, context, headers
        self.port = free_port()
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.port}"
        folder = processes.folder / f"alertmanager-{self.port}"
        folder.mkdir()
        config = yaml.safe_load((ETC / "alertmanager/alertmanager.yml").read_text())
        config["templates"] = [str(ETC / "alertmanager" / name) for name in config["templates"]]
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        for each in config["receivers"]:
            each["slack_configs"][0]["api_url"] = f"{receiver.url}/{self.port}/chat"
            each["webhook_configs"] = [{"url": f"{receiver.url}/{self.port}/hook"}]
        (folder / "config.yml").write_text(yaml.safe_dump(config))
        (folder / "web.yml").write_text(json.dumps(web_config or {}, default=str))
        self.command = [
            TOOLS / "prometheus-alertmanager",
            f"--config.file={folder}/config.yml",
            f"--web.config.file={folder}/web.yml",
            f"--storage.path={folder}",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--cluster.listen-address=",
        ]
        self.start()

    def start(self):
        self.process = self.processes.start(self.command)
        eventually(lambda: self.get("/-/ready").status == 200, "Alertmanager to start", interval=0.05)

    def stop(self):
        self.processes.stop(self.process)

    def get(self, path):
        return request(self.url + path, headers=self.headers, context=self.context)

    def active(self, **labels):
        """The inhibited ones too."""
        return [alert for alert in self.get("/api/v2/alerts").json() if _has(alert, labels)]

    def wait_active(self, *expected, **labels):
        """Waits until the alerts with these labels are exactly these, each as "NAME SEVERITY", and returns them."""

        def check():
            alerts = self.active(**labels)
            assert names(alerts) == sorted(expected)
            return [alerts]

        return eventually(check, f"the alerts {expected} with {labels}")[0]

    def notifications(self, **labels):
        """Each one that holds an alert with these labels, with only those alerts."""
        sent = self.receiver.bodies(f"/{self.port}/hook")
        cut = (body | {"alerts": [alert for alert in body["alerts"] if _has(alert, labels)]} for body in sent)
        return [body for body in cut if body["alerts"]]

    def story(self, **labels):
        """What on-call has been told, in order, such as "tickets: firing HeatStackStalled"."""
        return [
            f"{body['receiver']}: {alert['status']} {alert['labels']['alertname']}"
            for body in self.notifications(**labels)
            for alert in body["alerts"]
        ]

    def wait_told(self, line, **labels):
        def check():
            assert line in self.story(**labels)
            return True

        eventually(check, line)

    def chat(self, word):
        """The chat messages that mention a word, each with `title` and `text`."""
        messages = [body["attachments"][0] for body in self.receiver.bodies(f"/{self.port}/chat")]
        return [message for message in messages if word in message["title"] + message["text"]]


class Prometheus:
    def __init__(self, processes, daemons, alertmanager):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        folder = processes.folder / f"prometheus-{port}"
        folder.mkdir()
        config = yaml.safe_load((ETC / "prometheus/scrape.yml").read_text())
        for name in config["rule_files"]:
            rules = (ETC / "prometheus" / name).read_text()
            (folder / name).write_text(rules.replace("interval: 30s", "interval: 1s").replace("for: 3m", "for: 2s"))
        targets = [f"127.0.0.1:{daemon.port}" for daemon in daemons]
        config["scrape_configs"][0] |= {"scrape_interval": "2s", "static_configs": [{"targets": targets}]}
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{alertmanager.port}"]}]}]}
        (folder / "config.yml").write_text(yaml.safe_dump(config))
        processes.start(
            [
                TOOLS / "prometheus",
                f"--config.file={folder}/config.yml",
                f"--storage.tsdb.path={folder}/data",
                f"--web.listen-address=127.0.0.1:{port}",
                # An alert lasts four times this, so none expires because the machine is busy.
                "--rules.alert.resend-delay=20s",
            ]
        )

    def wait_ready(self):
        eventually(lambda: len(self.query("up == 1")) == len(self.query("up")) > 0, "Prometheus to scrape")
        eventually(lambda: request(f"{self.url}/api/v1/alertmanagers").json()["data"]["activeAlertmanagers"], "a peer")

    def query(self, expression):
        reply = request(f"{self.url}/api/v1/query?{urlencode({'query': expression})}")
        assert reply.status == 200, reply.text
        return reply.json()["data"]["result"]

    def groups(self):
        return request(f"{self.url}/api/v1/rules").json()["data"]["groups"]

    def wait_evaluations(self, count):
        seen = set()
        eventually(lambda: seen.add(self.groups()[-1]["lastEvaluation"]) or len(seen) > count, "the rules to run")
        assert [rule["lastError"] for group in self.groups() for rule in group["rules"] if "lastError" in rule] == []


class Site:
    """Daemons that feed both paths at once. Each path ends in an Alertmanager of its own: `rules` and `direct`."""

    def __init__(self, product, receiver, envs, settings=None):
        self.rules, self.direct = Alertmanager(product, receiver), Alertmanager(product, receiver)
        self.paths = (self.rules, self.direct)
        self.settings = {"web": {"external_url": PAGE}, "alerts": POSTING} | (settings or {})
        flags = ("--alertmanager", self.direct.url)
        self.daemons = [product.daemon(*flags, env=env, settings=self.settings) for env in envs]
        self.prometheus = Prometheus(product, self.daemons, self.rules)
        self.prometheus.wait_ready()

    def wait_active(self, *expected, **labels):
        return [path.wait_active(*expected, **labels) for path in self.paths]

    def wait_told(self, line, **labels):
        for path in self.paths:
            path.wait_told(line, **labels)

    def settle(self):
        """Long enough for whatever the daemons know to have reached on-call."""
        wait_rounds([daemon for daemon in self.daemons if daemon.running], self.direct, 3)
        self.prometheus.wait_evaluations(3)

    def assert_story(self, *lines, **labels):
        for name, path in zip(PATHS, self.paths, strict=True):
            assert path.story(**labels) == list(lines), f"on the path {name}"


def wait_rounds(daemons, peer, count, result="ok"):
    def rounds(daemon):
        return daemon.metric("alert_deliveries_total", alertmanager=peer.url, result=result) or 0

    targets = [(daemon, rounds(daemon) + count) for daemon in daemons]
    eventually(lambda: all(rounds(daemon) >= target for daemon, target in targets), f"{count} rounds of posting")


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver
