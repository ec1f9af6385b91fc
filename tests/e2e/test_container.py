"""The packaged binary as a container runs it, and the examples. No container engine is needed, or tried."""

import json
import os
import re
import ssl
import tomllib
from pathlib import Path

import pytest
import yaml

from harness.balancers import Kube
from harness.packaging import AS_ROOT, INSTALLED, certificate, code_blocks, run
from harness.product import CACHE, PATIENCE, ROOT, eventually, free_port, parse_metrics, request
from harness.sim import Sim
from harness.sim_fixtures import stalled_stack

CONTAINERFILE = (ROOT / "packaging/Containerfile").read_text()
OBJECTS = {
    item["kind"]: item for item in yaml.safe_load_all((ROOT / "packaging/kubernetes/heat-watchdog.yaml").read_text())
}
[CONTAINER] = OBJECTS["Deployment"]["spec"]["template"]["spec"]["containers"]
# One that OpenShift might choose. It has no entry in /etc/passwd.
UID = 1000680000
# Arguments: an empty folder, the base image, a layer above it, a volume or "", then the command.
ENGINE = f"""
mount -t overlay overlay -o "ro,lowerdir=$3:$2" "$1"
mount -t proc proc "$1/proc"
[ -z "$4" ] || mount --bind "$4" "$1/var/lib/heat-watchdog"
root=$1; shift 4
exec chroot "$root" setpriv --reuid={UID} --regid=0 --clear-groups --no-new-privs --bounding-set=-all "$@"
"""


class Container:
    """The image's command as process 1, under an unknown UID, on a read-only root."""

    def __init__(self, processes, payload, files=None, env=None, state=""):
        layer, root, port = processes.folder / "layer", processes.folder / "root", free_port()
        root.mkdir()
        for path, text in (files or {}).items():
            (layer / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (layer / path[1:]).write_text(text)
        run("install", "-D", payload / "usr/bin/heat-watchdog", layer / "usr/bin/heat-watchdog")
        if state:
            (layer / "var/lib/heat-watchdog").mkdir(parents=True)
        run("chmod", "-R", "a+rX", layer)
        lines = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", CONTAINERFILE, re.M)
        command = [word.replace("18004", str(port)) for line in lines for word in json.loads(line)]
        command = ["env", "-i", *(f"{key}={value}" for key, value in (env or {}).items()), *command]
        engine = [*AS_ROOT, "unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENGINE, "engine"]
        self.process = processes.start([*engine, root, INSTALLED / "root", layer, state, *command])
        self.url = f"http://127.0.0.1:{port}"

    def wait_stalled(self, stack):
        def is_stalled():
            if self.process.poll() is not None:
                pytest.fail(f"the container exited:\n{self.process.log.read_text()}")
            wanted = {"stack_id": stack.id, "verdict": "stalled"}.items()
            return any(wanted <= labels.items() for _, labels, _ in parse_metrics(request(f"{self.url}/metrics").text))

        eventually(is_stalled)

    def stop(self):
        """Sends SIGTERM to process 1, and returns the exit status."""
        pid = self.process.pid
        while children := run("ps", "-o", "pid=", "--ppid", pid, expect=None).stdout.split():
            pid = children[0]
        assert os.stat(f"/proc/{pid}").st_uid == UID
        assert re.search(r"^\S+ / overlay ro,", Path(f"/proc/{pid}/mounts").read_text(), re.M)
        run(*AS_ROOT, "kill", "-TERM", pid)
        return self.process.wait(PATIENCE)


def test_it_needs_only_variables(processes, rpm_payload, sim):
    stack = stalled_stack(sim)
    container = Container(processes, rpm_payload, env=sim.env())
    container.wait_stalled(stack)
    assert request(f"{container.url}/api/v1/stacks").status == 403
    assert container.stop() == 0
    assert "ERROR" not in container.process.log.read_text()


def test_it_runs_with_the_kubernetes_examples_mounts(processes, rpm_payload, tmp_path):
    cert, key = certificate(tmp_path, "cloud")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    (state := tmp_path / "state").mkdir()
    state.chmod(0o777)
    with Sim(tls=tls) as sim:
        stack, login = stalled_stack(sim), sim.env(application_credential=True)
        settings = OBJECTS["ConfigMap"]["data"]["heat-watchdog.toml"]
        settings = settings.replace(tomllib.loads(settings)["cloud"]["auth_url"], login["OS_AUTH_URL"])
        mounts = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}
        assert mounts["state"] == "/var/lib/heat-watchdog"
        files = {
            f"{mounts['settings']}/heat-watchdog.toml": settings.replace(
                "REPLACE-ME", login["OS_APPLICATION_CREDENTIAL_ID"]
            ),
            f"{mounts['credential']}/secret": login["OS_APPLICATION_CREDENTIAL_SECRET"],
            f"{mounts['ca']}/tls-ca-bundle.pem": cert.read_text(),
        }
        container = Container(processes, rpm_payload, files, state=state)
        container.wait_stalled(stack)
        for probe in ("readinessProbe", "livenessProbe"):
            assert request(container.url + CONTAINER[probe]["httpGet"]["path"]).status == 200
        eventually(lambda: stack.id in run(*AS_ROOT, "cat", state / "incidents.json").stdout, "the state")
        assert container.stop() == 0


def test_the_containerfile_copies_what_exists_with_a_rust_that_builds_it():
    sources = [path for line in re.findall(r"^COPY (?!--from)(.*) \S+$", CONTAINERFILE, re.M) for path in line.split()]
    assert "src" in sources and [path for path in sources if not (ROOT / path).exists()] == []
    assert f"rust:{tomllib.loads((ROOT / 'Cargo.toml').read_text())['package']['rust-version']}-" in CONTAINERFILE


@pytest.mark.needs("monitoring")
def test_prometheus_takes_kollas_scrape_settings():
    run(CACHE / "monitoring/usr/bin/promtool", "check", "config", ROOT / "packaging/kolla/scrape.yml")


def test_the_rules_become_objects_for_rhoso_unchanged():
    blocks = "".join(code_blocks("containers.md", "Kubernetes and RHOSO"))
    [command] = re.findall(r"^(packaging/kubernetes/rhoso-rules .*) \| oc apply", blocks, re.M)
    objects = list(yaml.safe_load_all(run("bash", "-c", command, cwd=ROOT, env={"PATH": "/usr/bin:/bin"}).stdout))
    shipped = [yaml.safe_load(path.read_text()) for path in sorted((ROOT / "etc/prometheus").glob("*.y*ml"))]
    assert objects and [item["spec"] for item in objects] == [rules for rules in shipped if "groups" in rules]
    names = [item["metadata"]["name"] for item in objects]
    assert len(set(names)) == len(names) and all(re.fullmatch(r"[a-z0-9-]+", name) for name in names)
    refused = run(ROOT / "packaging/kubernetes/rhoso-rules", ROOT / "packaging/kolla/scrape.yml", expect=1)
    assert refused.stdout == "" and "give a Prometheus rule file" in refused.stderr


@pytest.mark.full
@pytest.mark.needs("balancers")
def test_kubernetes_accepts_the_example_as_a_restricted_pod(processes):
    kube = Kube(processes)
    metadata = {"name": "openstack", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
    kube.call("POST", "/api/v1/namespaces", {"metadata": metadata})

    def create(item):
        api = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
        path = f"{api}/namespaces/openstack/{item['kind'].lower()}s?fieldValidation=Strict&dryRun=All"
        reply = kube.send("POST", path, item)
        assert reply.status == 201, reply.text
        return reply.headers["Warning"]

    lax = json.loads(json.dumps(OBJECTS["Deployment"]))
    del lax["spec"]["template"]["spec"]["securityContext"]
    eventually(lambda: "restricted" in (create(lax) or ""), "Pod Security to be in force")
    assert [create(item) for item in OBJECTS.values()] == [None] * 3
