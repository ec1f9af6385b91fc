"""The silent success: Cluster API machines in a real API server, against load balancers in moto."""

import contextlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from harness.balancers import CONTROL_PLANE, INSTALLED, MASTER, NO_GRACE, Cluster, cause_ids, condition, places
from harness.monitoring import Site
from harness.product import ROOT, eventually, free_port, request

FOURTH_MASTER_MISSING = [
    ("member_missing", "demo-master-3", "demo-ext", "ext-6443"),
    ("member_missing", "demo-master-3", "demo-int", "int-22623"),
    ("member_missing", "demo-master-3", "demo-int", "int-6443"),
]


def nlb(name, scheme="internet-facing"):
    return {"loadBalancerType": "nlb", "name": name, "scheme": scheme}


def aws_cluster(kube, moto, status=None, **spec):
    return Cluster(kube.serve("v1beta1"), "AWS", "demo", {"region": moto.REGION} | spec, status or {"ready": True})


@pytest.fixture
def case(kube, moto):
    """Four masters with only the role label, and a worker. The installer registered the first three."""
    balancers = {"controlPlaneLoadBalancer": nlb("demo-int"), "secondaryControlPlaneLoadBalancer": nlb("demo-ext")}
    cluster = aws_cluster(kube, moto, **balancers)
    groups = moto.balancer("demo-int", "internal", {"int-6443": (6443, "instance"), "int-22623": (22623, "ip")})
    groups |= moto.balancer("demo-ext", "internet-facing", {"ext-6443": (6443, "instance")})
    masters = [moto.instance() for _ in range(4)]

    def register(number):
        for name, group in groups.items():
            moto.register(group, masters[number][name == "int-22623"])

    for number, (instance, address) in enumerate(masters):
        cluster.machine(f"demo-master-{number}", instance, address, [MASTER])
    for number in range(3):
        register(number)
    cluster.machine("demo-worker", *moto.instance(), ["node-role.kubernetes.io/worker"])
    return SimpleNamespace(cluster=cluster, groups=groups, masters=masters, register=register)


@pytest.fixture
def sweep(product, kube, moto):
    def run(expect, env=None, settings=None):
        flags = ["--kubeconfig", kube.kubeconfig, "--format", "json"]
        result = product.run(
            "balancers", *flags, env=moto.env | NO_GRACE | (env or {}), settings=settings, expect=expect
        )
        assert "canary" not in result.output and kube.token not in result.output
        return result.json()

    return run


@contextlib.contextmanager
def stub(answer):
    """A server on loopback. `answer` takes a request, and gives a status and a body. Yields the URL and requests."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
            seen.append({"method": self.command, "path": self.path, "headers": dict(self.headers), "body": body})
            status, text = answer(seen[-1])
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

        do_GET = do_PUT = do_POST = handle_any

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def refusal(code, message=""):
    return f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"


def test_only_the_fourth_master_is_reported_until_it_is_registered(case, sweep, product, kube, moto):
    result = sweep(2)
    assert places(result) == FOURTH_MASTER_MISSING
    assert (result["schema"], result["unchecked"], result["sources"]) == (1, [], {"kubernetes": True, "aws": True})
    assert {finding["pool"]: cause_ids(finding) for finding in result["findings"]} == {
        "ext-6443": ["control_plane_label_missing"],
        "int-6443": ["control_plane_label_missing", "scheme_mismatch"],
        "int-22623": ["control_plane_label_missing", "scheme_mismatch", "target_type_ip"],
    }
    for finding in result["findings"]:
        assert (finding["cluster"], finding["namespace"]) == ("demo", case.cluster.namespace)
        assert not finding["no_healthy_member"]

    flags = ["--kubeconfig", kube.kubeconfig, "--save", "survey.json"]
    text = product.run("balancers", *flags, env=moto.env | NO_GRACE, expect=2).stdout
    assert text.count(f"label machines.cluster.x-k8s.io demo-master-3 '{CONTROL_PLANE}='") == 1
    assert "demo-master-2" not in text
    saved = product.run("balancers", "--from", "survey.json", env=NO_GRACE, expect=2)
    assert saved.stdout == text

    case.register(3)
    result = sweep(0)
    assert (result["findings"], result["checked"]) == ([], {"clusters": 1, "machines": 5, "pools": 3})


def test_a_new_machine_has_its_grace(case, sweep):
    assert sweep(0, {"HEAT_WATCHDOG_BALANCERS__GRACE": "1h"})["checked"]["pools"] == 3


def test_each_mark_of_the_control_plane_counts_and_a_name_does_not(kube, moto, sweep):
    cluster = aws_cluster(kube, moto, controlPlaneLoadBalancer=nlb("api"))
    moto.balancer("api", "internet-facing", {"api": (6443, "instance")})

    def owner(kind, name):
        return {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": "1"}]}

    cluster.machine("labelled", "i-1", labels={CONTROL_PLANE: "false"})
    cluster.machine("by-role", "i-2", labels=["node-role.kubernetes.io/control-plane"])
    cluster.machine("by-openshift", "i-3", labels={"machine.openshift.io/cluster-api-machine-role": "master"})
    cluster.machine("by-owner", "i-4", labels=[], **owner("KubeadmControlPlane", "demo-kcp"))
    cluster.machine("by-set", "i-5", labels=[], **owner("ControlPlaneMachineSet", "cluster"))
    cluster.machine("by-provider", "i-6", labels=[])
    cluster.patch("AWSMachine", "by-provider", metadata={"labels": {MASTER: ""}})
    cluster.machine("master-control-plane", "i-7", labels=[], **owner("MachineSet", "demo-kcp"))
    cluster.machine("stopped", "i-8", state="stopped")
    cluster.machine("pending", "i-9", state="pending")
    cluster.machine("leaving", "i-10", finalizers=["example.com/hold"])
    cluster.delete("Machine", "leaving")
    refused = condition("ELBAttached", reason="ELBAttachFailed", message="quota exceeded")
    cluster.patch("AWSMachine", "labelled", status={"conditions": [refused]})

    findings = sweep(2)["findings"]
    unlabelled = ["by-openshift", "by-owner", "by-provider", "by-role", "by-set"]
    expected = dict.fromkeys(unlabelled, ["control_plane_label_missing"]) | {"labelled": ["registration_failed"]}
    assert {finding["machine"]: cause_ids(finding) for finding in findings} == expected
    assert all(finding["no_healthy_member"] for finding in findings)


def test_a_partial_registration_a_stranger_and_a_dead_instance(case, moto, sweep):
    moto.register(case.groups["int-22623"], case.masters[3][1])
    moto.register(case.groups["ext-6443"], case.masters[3][0], stranger := moto.instance()[0])
    moto.call("ec2", "StopInstances", InstanceId_1=case.masters[0][0])
    result = sweep(2)
    assert places(result) == [
        ("member_missing", "demo-master-3", "demo-int", "int-6443"),
        ("member_stale", "", "demo-ext", "ext-6443"),
        ("member_unhealthy", "demo-master-0", "demo-ext", "ext-6443"),
        ("member_unhealthy", "demo-master-0", "demo-int", "int-6443"),
    ]
    assert [f["member"] for f in result["findings"] if f["id"] == "member_stale"] == [stranger]

    case.cluster.patch("AWSMachine", "demo-master-0", status={"instanceState": "stopped"})
    assert {finding["id"] for finding in sweep(2)["findings"]} == {"member_missing", "member_stale"}


def test_a_classic_balancer_named_only_in_the_status(kube, moto, sweep):
    status = {"ready": True, "networkStatus": {"apiServerElb": {"name": "demo-apiserver"}}}
    cluster = aws_cluster(kube, moto, status)
    (first, _), (second, _) = moto.instance(), moto.instance()
    cluster.machine("first", first)
    cluster.machine("second", second)
    assert places(sweep(2)) == [("balancer_missing", "", "demo-apiserver", "")]
    moto.classic("demo-apiserver", first)
    assert places(sweep(2)) == [("member_missing", "second", "demo-apiserver", "demo-apiserver")]
    moto.register_classic("demo-apiserver", second)
    assert sweep(0)["checked"]["pools"] == 1


def test_an_absent_balancer_is_missing_unless_it_is_disabled_or_may_be_in_another_account(kube, moto, sweep):
    secondary = {"secondaryControlPlaneLoadBalancer": {"loadBalancerType": "nlb"}}
    status = {"ready": True, "networkStatus": {"secondaryAPIServerELB": {"name": "gone"}}}
    cluster = aws_cluster(kube, moto, status, controlPlaneLoadBalancer={"loadBalancerType": "disabled"}, **secondary)
    cluster.machine("master", "i-1")
    result = sweep(2)
    assert places(result) == [("balancer_missing", "", "gone", "")]
    assert result["findings"][0]["no_healthy_member"]

    cluster.patch("AWSCluster", "demo", spec={"identityRef": {"kind": "AWSClusterRoleIdentity", "name": "tenant"}})
    assert "AWSClusterRoleIdentity tenant may lead to another" in sweep(3)["unchecked"][0]

    moto.balancer("gone", "internal", {})
    assert sweep(2)["findings"][0]["summary"] == "Load balancer gone lacks its target group."
    theirs = {"arn": "arn:aws:elasticloadbalancing:us-east-2:999999999999:loadbalancer/net/gone/1"}
    cluster.patch("AWSCluster", "demo", status={"networkStatus": {"secondaryAPIServerELB": theirs}})
    assert "in AWS account 999999999999" in sweep(0)["unchecked"][0]


def test_a_failed_read_is_unchecked_and_never_missing(case, sweep):
    def unchecked(env):
        result = sweep(3, env)
        assert (result["findings"], result["sources"]) == ([], {"kubernetes": True, "aws": False})
        return " ".join(result["unchecked"])

    assert "no AWS credentials" in unchecked({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None})
    assert "Connection refused" in unchecked({"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"})
    for status, body, words in [
        (403, refusal("SignatureDoesNotMatch", "x-amz-security-token:canary-token"), "check the credentials"),
        (400, refusal("Throttling"), "Throttling"),
        (404, "no such page", "404 Not Found"),
        (200, "<html><p>Please log in</p></html>", "not as expected"),
    ]:
        with stub(lambda _, reply=(status, body): reply) as (url, _):
            assert words in unchecked({"AWS_ENDPOINT_URL": url})


def test_the_signature_is_botocores(case, sweep):
    with stub(lambda _: (400, refusal("Throttling"))) as (url, seen):
        sweep(3, {"AWS_ENDPOINT_URL": url, "AWS_SESSION_TOKEN": "canary-session"})
    script = """
import json, sys
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
url, headers, body = json.load(sys.stdin)
request = AWSRequest("POST", url, headers, body.encode())
request.context["timestamp"] = headers["x-amz-date"]
auth = SigV4Auth(Credentials("AKIAEXAMPLE", "canary-aws-secret"), "elasticloadbalancing", "us-east-2")
assert auth.payload(request) == headers["x-amz-content-sha256"]
print(auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request))
"""
    headers = {name.lower(): value for name, value in seen[0]["headers"].items()}
    fields = dict(field.split("=") for field in headers["authorization"].split(" ", 1)[1].split(", "))
    signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
    assert {"host", "x-amz-security-token"} <= signed.keys()
    given = json.dumps([url + "/", signed, seen[0]["body"]])
    theirs = subprocess.check_output([INSTALLED / "moto/bin/python", "-c", script], input=given, text=True)
    assert fields["Signature"] == theirs.strip()


def test_the_shipped_policy_is_enough_and_credentials_may_come_from_a_profile(case, moto, sweep, product):
    moto.classic("old", *(instance for instance, _ in case.masters))
    status = {"ready": True, "networkStatus": {"apiServerElb": {"name": "old"}}}
    aws_cluster(case.cluster.kube, moto, status)
    policy = (ROOT / "etc/balancers/iam-policy.json").read_text()
    profiles = ""
    for user in ("granted", "bare"):
        moto.call("iam", "CreateUser", UserName=user)
        key = moto.call("iam", "CreateAccessKey", UserName=user)
        profiles += f"[{user}]\naws_access_key_id = {key('AccessKeyId')}\n"
        profiles += f"aws_secret_access_key = {key('SecretAccessKey')}\n"
    moto.call("iam", "PutUserPolicy", UserName="granted", PolicyName="watch", PolicyDocument=policy)
    (product.folder / ".aws").mkdir()
    (product.folder / ".aws/credentials").write_text(profiles, encoding="utf-8-sig", newline="\r\n")
    from_profile = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}

    def check_after(requests):
        reply = request(f"{moto.url}/moto-api/reset-auth", "POST", requests, {"Content-Type": "text/plain"})
        assert reply.status == 200

    check_after(b"0")
    try:
        result = sweep(2, from_profile | {"AWS_PROFILE": "granted"})
        assert (places(result), result["unchecked"], result["checked"]["pools"]) == (FOURTH_MASTER_MISSING, [], 4)
        assert "iam-policy.json" in sweep(3, from_profile | {"AWS_PROFILE": "bare"})["unchecked"][0]
    finally:
        check_after(b"inf")


def test_the_metadata_service_is_asked_only_when_allowed(case, sweep):
    def metadata(asked):
        keys = {"AccessKeyId": "AKIAEXAMPLE", "SecretAccessKey": "canary-role", "Token": "canary-token"}
        role = json.dumps(keys | {"Code": "Success", "Expiration": "2099-01-01T00:00:00Z"})
        return 200, role if asked["path"].endswith("/watcher") else "watcher"

    with stub(metadata) as (url, seen):
        env = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"])
        env["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = url
        sweep(3, env)
        assert seen == []
        assert places(sweep(2, env, {"balancers": {"aws_metadata_service": True}})) == FOURTH_MASTER_MISSING


def test_the_daemon_keeps_its_findings_while_a_source_is_down(case, kube, moto, product):
    aws_is_up = True

    def forward(asked):
        if not aws_is_up:
            return 503, ""
        reply = request(moto.url + "/", "POST", asked["body"].encode(), asked["headers"])
        return reply.status, reply.text

    def state(**sources):
        result = daemon.get("/api/v1/balancers").json()
        assert result.get("sources") == sources
        return result

    def findings_metric():
        labels = {"namespace": case.cluster.namespace, "cluster": "demo", "finding": "member_missing"}
        return daemon.metric("balancer_findings", **labels)

    kubeconfig = kube.write_kubeconfig({"token": kube.token})
    with stub(forward) as (url, _):
        settings = {"balancers": {"kubeconfig": kubeconfig, "interval": "500ms", "grace": "0s"}}
        daemon = product.daemon(env=moto.env | {"AWS_ENDPOINT_URL": url}, settings=settings)
        eventually(lambda: places(state(kubernetes=True, aws=True)) == FOURTH_MASTER_MISSING, "the findings")
        eventually(lambda: findings_metric() == 3, "their series")
        eventually(lambda: daemon.metric("balancer_cause", cause="scheme_mismatch") == 1, "the cause's series")

        aws_is_up = False
        result = eventually(lambda: state(kubernetes=True, aws=False), "AWS to be unreadable")
        assert places(result) == FOURTH_MASTER_MISSING and "503" in result["unchecked"][0]
        eventually(lambda: daemon.metric("balancer_source_up", source="aws") == 0, "the source's series")

        case.register(3)
        kube.write_kubeconfig({"token": "canary-expired"}, path=kubeconfig)
        result = eventually(lambda: state(kubernetes=False), "Kubernetes to be unreadable")
        assert places(result) == FOURTH_MASTER_MISSING
        eventually(lambda: findings_metric() == 3, "the series to stay")

        aws_is_up = True
        kube.write_kubeconfig({"token": kube.token}, path=kubeconfig)
        eventually(lambda: state(kubernetes=True, aws=True)["findings"] == [], "the findings to clear")
        eventually(lambda: findings_metric() is None, "their series to go")
        assert "canary" not in daemon.log and kube.token not in daemon.log
        assert daemon.stop() == 0


def test_a_machine_deleted_during_a_sweep_is_not_missing(case, moto, sweep):
    machines = ["demo-master-3"]

    def delete_then_forward(asked):
        while machines:
            case.cluster.delete("Machine", machines.pop())
        reply = request(moto.url + "/", "POST", asked["body"].encode(), asked["headers"])
        return reply.status, reply.text

    with stub(delete_then_forward) as (url, _):
        assert sweep(0, {"AWS_ENDPOINT_URL": url})["checked"]["pools"] == 3


def test_heat_is_watched_while_aws_hangs(case, kube, moto, product, sim):
    released = threading.Event()
    with stub(lambda _: (released.wait(), (503, ""))[1]) as (url, seen):
        try:
            settings = {"balancers": {"kubeconfig": kube.kubeconfig}, "poll": {"request_timeout": "5m"}}
            daemon = product.daemon(env=sim.env() | moto.env | {"AWS_ENDPOINT_URL": url}, settings=settings)
            eventually(lambda: seen, "the request that hangs")
            daemon.wait_polls(3, result="ok")
            assert daemon.stop() == 0
        finally:
            released.set()


@pytest.mark.needs("monitoring")
def test_on_call_hears_once_of_the_fourth_master_on_both_paths(case, product, kube, moto, receiver):
    settings = {"balancers": {"kubeconfig": kube.kubeconfig, "interval": "1s"}}
    site = Site(product, receiver, [moto.env | NO_GRACE] * 2, settings)
    ours = {"cluster": "demo", "namespace": case.cluster.namespace}
    firing, resolved = (f"tickets: {state} LoadBalancerMemberMissing" for state in ("firing", "resolved"))
    site.wait_told(firing, **ours)
    for [alert] in site.wait_active("LoadBalancerMemberMissing warning", **ours):
        said = alert["annotations"]
        assert said["summary"].endswith("/demo: demo-master-3 is missing from load balancer demo-ext (3 findings)")
        assert said["cause"] == "control_plane_label_missing"
    for daemon in site.daemons:
        eventually(lambda daemon=daemon: daemon.metric("balancer_findings"), "each daemon to have swept")
    site.settle()
    case.register(3)
    site.wait_told(resolved, **ours)
    site.settle()
    site.assert_story(firing, resolved, **ours)
