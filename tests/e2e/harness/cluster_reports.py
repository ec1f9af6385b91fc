"""Asking the product about clusters, and reading its answers."""

import json
import re
import time

from harness.monitoring import POSTING
from harness.product import eventually
from harness.reports import seconds


def explain(product, name, env, settings, *flags):
    return product.run("explain", name, "--format", "json", *flags, env=env, settings=settings, expect=0).json()


def blockers(report):
    return [(blocker["kind"], blocker["path"]) for blocker in report["blockers"]]


def reported(daemon, name):
    """The daemon's report of the cluster with that name, or None."""
    return next((r for r in daemon.get("/api/v1/stacks").json()["clusters"] if r["cluster"]["name"] == name), None)


def wait_verdict(daemon, name, verdict):
    def check():
        report = reported(daemon, name)
        assert report and report["verdict"] == verdict, report
        return report

    return eventually(check, f"{name} to be {verdict}")


def wait_sweeps(daemon, name, count=2):
    """Until the daemon has looked at that cluster `count` more times. A report's time is to the second."""
    seen = set()
    eventually(lambda: seen.add(reported(daemon, name)["observed_at"]) or len(seen) > count, f"{count} sweeps")


class Posted:
    """What daemons post to an Alertmanager of their own, which only takes notes."""

    def __init__(self, receiver, path):
        self.receiver, self.path = receiver, f"/{path}"
        self.settings = POSTING | {"alertmanagers": [receiver.url + self.path]}

    def all(self, **labels):
        sent = [alert for body in self.receiver.bodies(f"{self.path}/api/v2/alerts") for alert in body or []]
        return [alert for alert in sent if labels.items() <= alert["labels"].items()]

    @staticmethod
    def _resolves(alert):
        """One that fires is given ten minutes more."""
        return seconds(alert["endsAt"]) <= time.time()

    def has_resolved(self, **labels):
        return self._resolves(self.all(**labels)[-1])

    def ever_resolved(self, **labels):
        return any(map(self._resolves, self.all(**labels)))

    def wait(self, alertname, **labels):
        return eventually(lambda: self.all(alertname=alertname, **labels), alertname)[-1]


def everything_shown(product, receiver, name, env, settings, verdict="stalled"):
    """By name, all that the commands and the daemon give out about one cluster, at the most talkative log level."""
    env, state, recording = (
        env | {"RUST_LOG": "trace"},
        product.folder / f"state-{name}",
        product.folder / f"{name}.json",
    )
    state.mkdir()
    posted = Posted(receiver, name)
    daemon = product.daemon("--state-dir", state, env=env, settings=settings | {"alerts": posted.settings})
    cluster_id = wait_verdict(daemon, name, verdict)["cluster"]["id"]
    eventually(lambda: name in json.dumps(posted.all()), "an alert")
    shown = {
        path: daemon.get(path).text for path in ("/metrics", "/api/v1/health", "/api/v1/stacks", "/", "/incidents")
    }
    links = set(re.findall(rf'href="([^"#]*{re.escape(cluster_id)}[^"]*)"', shown["/"]))
    assert links, "the page does not lead to the cluster"
    shown |= {f"page {link}": daemon.get("/" + link.lstrip("./")).text for link in links}
    daemon.stop()
    shown |= {"log": daemon.log, "alerts": json.dumps(posted.all())}
    for args in (["explain", name, "--save", recording], ["explain", "--from", recording], ["status"], ["check"]):
        for form in ("text", "json"):
            result = product.run(*args, "--format", form, env=env, settings=settings)
            assert result.status != 3, result.output
            shown[f"{' '.join(map(str, args))} {form}"] = result.output
    shown |= {f"file {file.name}": file.read_text() for file in [recording, *state.rglob("*")] if file.is_file()}
    assert name in shown["file incidents.json"] and name in shown["/metrics"]
    return shown


def leaks(shown, *secrets):
    """Every token of Keystone's begins with gAAAAA."""
    return {
        name: text[max(0, text.index(secret) - 120) : text.index(secret) + 60]
        for name, text in shown.items()
        for secret in ["canary", "gAAAAA", *secrets]
        if secret in text
    }


def leaves(value, path=""):
    """{path: value} for each leaf of some JSON."""
    if not isinstance(value, dict | list) or not value:
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, child in children for at, leaf in leaves(child, f"{path}/{key}").items()}
