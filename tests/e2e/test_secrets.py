"""Nothing secret leaves, and a tenant's text stays text, in every output at the most talkative log level."""

import base64
import json
import re
import shlex
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.lab import only
from harness.monitoring import TOOLS
from harness.product import free_port
from harness.reports import IMPATIENT, paths
from resources import config, deployment, one_deployment, ref, resource, server
from stack import template

TRACE = {"RUST_LOG": "trace"}
# Every token of Keystone's begins like this.
TOKEN = "gAAAAA"
HOSTILE = "x\x1b[2J\x1b]0;owned\x07\nFAKE 1\r\u202e\x9b31m\"'`$(id)\\<img src=x onerror=alert(1)>"


def everything_shown(product, user, stack, env, verdict):
    """By name, all that the commands and the daemon give out about one stack."""
    lab = user.cloud
    evidence = {"console": True, "access_logs": [lab.folder / "heat.log"]}
    settings = only(user, verdict=IMPATIENT, evidence=evidence)
    env, state, recording = env | TRACE, product.folder / "state", product.folder / "recording.json"
    state.mkdir()
    daemon = product.daemon("--state-dir", state, env=env, settings=settings)
    shown = {}
    if stack.show()["stack_status"].endswith("IN_PROGRESS"):
        daemon.wait_verdict(stack.id, verdict)
    daemon.wait_polls(2)
    for path in ("/metrics", "/-/ready", "/api/v1/health", "/api/v1/stacks", f"/api/v1/stacks/{stack.id}", "/"):
        shown[path] = daemon.get(path).text
    for link in set(re.findall(rf'href="([^"]*{stack.id}[^"]*)"', shown["/"])):
        shown[f"page {link}"] = daemon.get("/" + link.lstrip("./")).text
    daemon.stop()
    shown["log"] = daemon.log
    for args in (["explain", stack.id, "--save", recording], ["explain", "--from", recording], ["status"], ["check"]):
        for form in ("text", "json"):
            result = product.run(*args, "--format", form, env=env, settings=settings)
            assert result.status != 3, result.output
            name = " ".join(word for word in (args[0], "--from" in args and "--from", form) if word)
            shown[name], shown[f"{name} log"] = result.stdout, result.stderr
    assert json.loads(shown["explain json"])["verdict"] == verdict
    files = [recording, *(file for file in state.rglob("*") if file.is_file())]
    return shown | {f"file {file.name}": file.read_text() for file in files}


def leaks(shown, secrets):
    return {
        name: text[max(0, text.index(secret) - 120) : text.index(secret) + 60]
        for name, text in shown.items()
        for secret in ["canary", TOKEN, *secrets]
        if secret in text
    }


def secretive_stack(user):
    inputs = [{"name": "db_password", "default": "canary-default-input"}]
    script = config(config="login canary-in-script", inputs=inputs, options={"key": "canary-option"})
    values = {"db_password": "canary-input-value"}
    resources = {
        "generated": resource("RandomString"),
        "handle": resource("WaitConditionHandle"),
        "ready": resource("WaitCondition", handle=ref("handle"), count=2, timeout=3000),
        "aws_handle": resource("AWS::CloudFormation::WaitConditionHandle"),
        "aws_ready": resource("AWS::CloudFormation::WaitCondition", Handle=ref("aws_handle"), Timeout="3000"),
        "server": server(
            user.cloud.network(),
            user_data="canary-user-data",
            metadata={"key": "canary-nova"},
            admin_pass="canary-root",
        ),
        "config": script,
        "first": deployment(input_values=values),
        "by_password": deployment(input_values=values, after="first"),
        "by_url": deployment(input_values=values, after="first", signal_transport="CFN_SIGNAL"),
        "child": resource("child.yaml", plain={"get_param": "hidden"}),
    }
    child = {"slow": resource("TestResource", value={"get_param": "plain"}, action_wait_secs={"create": 3000})}
    names = ("hidden", "http_proxy", "https_proxy", "discovery_url", "auth_url", "cluster_uuid", "unhidden")
    whole = template(
        resources,
        description="canary-description",
        parameters={name: {"type": "string", "hidden": name == "hidden"} for name in names},
        outputs={"key": {"value": "canary-output"}, "password": {"value": {"get_attr": ["generated", "value"]}}},
    )
    parameters = {
        "hidden": "canary-hidden",
        "unhidden": "canary-unhidden",
        "http_proxy": "http://user:canary-proxy@proxy.example.com:3128",
        "https_proxy": "user:canary-bare-proxy@proxy.example.com:3128",
        "discovery_url": "https://discovery.example.com/canary-join-token",
        "auth_url": "http://user:canary-in-url@controller:5000/v3?token=canary-query",
        "cluster_uuid": "f4886345-0000-4000-8000-000000000000",
    }
    files = {"child.yaml": template(child, parameters={"plain": {"type": "string"}}), "key.pem": "canary-file"}
    environment = {"parameter_defaults": {"site_key": "canary-environment"}}
    return user.create(whole, parameters=parameters, files=files, environment=environment)


def test_no_secret_of_a_stack_or_of_ours_leaves(product, lab, tenant):
    stack = secretive_stack(tenant)
    stack.signal("first", deploy_stdout="canary-stdout", deploy_stderr="canary-stderr")
    stack.notify("handle", status="SUCCESS", data="canary-signal-data")
    stack.wait_resource("child/slow")
    by_password = stack.deployment_inputs(stack.wait_deployment("by_password"))
    by_url = stack.deployment_inputs(stack.wait_deployment("by_url"))
    console = "password: canary-console\nKernel panic - not syncing: canary-panic\n"
    lab.change("server", stack.physical_id("server"), console=console)
    operator = lab.user(role="admin")
    aws_url = stack.wait_event("aws_handle", "state changed", 2) and tenant.heat(
        "GET", stack.resources()["aws_handle"]["url"]
    )
    signed = [by_url["signal_id"], aws_url["resource"]["physical_resource_id"]]
    outputs = tenant.heat("GET", stack.path)["stack"]["outputs"]
    secrets = [
        "Signature=",
        *(value for url in signed for value in parse_qs(urlsplit(url).query).get("AWSAccessKeyId", [])),
        by_password["password"],
        stack.metadata("server")["os-collect-config"]["heat"]["password"],
        *(output["output_value"] for output in outputs),
        base64.b64encode(b"canary-user-data").decode()[:16],
    ]
    shown = everything_shown(product, tenant, stack, operator.env, "stalled")
    report = json.loads(shown["explain json"])
    assert paths(report) == ["aws_ready", "by_password", "by_url", "child/slow", "ready"]
    assert "guest_boot_failed" in shown["explain json"]
    assert "DEBUG" in shown["log"] or "TRACE" in shown["log"]
    assert leaks(shown, secrets) == {}


def test_a_failed_scripts_output_does_not_leave(product, lab, tenant):
    stack = tenant.create(one_deployment())
    stack.signal("deploy", exit_status=1, deploy_stdout="canary-stdout", deploy_stderr="canary-stderr")
    stack.wait_status("CREATE_FAILED")
    credential = lab.user(role="admin").application_credential()
    assert leaks(everything_shown(product, tenant, stack, credential["env"], "failed"), []) == {}


def test_no_error_shows_our_own_secret(product, lab):
    dead = f"127.0.0.1:{free_port()}"
    credential = lab.user().application_credential()["env"]
    broken = {
        "clouds.yaml": "clouds:\n  lab:\n    auth:\n      password: canary-yaml: [\n",
        "list.yaml": "clouds:\n  lab:\n    auth: canary-where-a-map-belongs\n",
        "unquoted.toml": "[cloud]\npassword = canary-toml\n",
        "list.toml": '[cloud]\npassword = ["canary-list"]\n',
        "misspelt.toml": '[cloud]\npasword = "canary-misspelt"\n',
    }
    for name, text in broken.items():
        (product.folder / name).write_text(text)
    attempts = [
        ([], lab.env | {"OS_PASSWORD": "canary-wrong"}),
        ([], lab.env | {"OS_PASSWORD": "canary-unsent", "OS_AUTH_URL": f"http://user:canary-url@{dead}/v3"}),
        ([], credential | {"OS_APPLICATION_CREDENTIAL_SECRET": "canary-wrong-secret"}),
        ([], credential),
        ([], {"OS_CLOUD": "lab"}),
        ([], {"OS_CLOUD": "lab", "OS_CLIENT_CONFIG_FILE": "list.yaml"}),
        *((["--config", name], {}) for name in broken if name.endswith(".toml")),
    ]
    shown = {
        f"{command} {number}": product.run(command, *flags, env=env | TRACE, expect=3).output
        for number, (flags, env) in enumerate(attempts)
        for command in ("check", "status")
    }
    assert leaks(shown, []) == {}


def assert_stays_text(shown):
    for name, text in shown.items():
        # JSON may carry anything, as long as it is JSON.
        if name.startswith(("/api", "file")) or name.endswith("json"):
            if "\n{" not in text:
                json.loads(text)
            continue
        if name.startswith("page") or name == "/":
            assert "<img src=x" not in text, name
        elif name != "/metrics":
            assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", text), name
        assert not re.search(r"^\W*FAKE", text, re.MULTILINE) or name.startswith("page") or name == "/", name
    checked = subprocess.run(
        [TOOLS / "promtool", "check", "metrics"], input=shown["/metrics"].encode(), capture_output=True
    )
    assert checked.returncode == 0, checked


@pytest.mark.needs("monitoring")
def test_hostile_names_stay_text(product, lab, tenant):
    hooked = HOSTILE + " held"
    resources = {
        "server": server(name=HOSTILE),
        "config": config(),
        HOSTILE: deployment(),
        hooked: resource("None"),
        HOSTILE + " next": resource("None", after=[HOSTILE]),
    }
    environment = {"resource_registry": {"resources": {"* held": {"hooks": "pre-create"}}}}
    stack = tenant.create(resources, environment=environment, tags=[HOSTILE])
    stack.wait_deployment(HOSTILE)
    stack.wait_event(hooked, "paused until Hook")
    lab.change("server", stack.physical_id("server"), status="ERROR", fault=HOSTILE)
    shown = everything_shown(product, tenant, stack, lab.env, "stalled")
    assert_stays_text(shown)
    # The fault comes with a traceback.
    assert leaks(shown, []) == {}
    report = json.loads(shown["explain json"])
    assert len(report["blockers"]) == 2 and all("<img src=x" in path for path in paths(report))
    for cause in report["causes"]:
        # What a shell would see outside quotes.
        bare = re.sub(r"""'[^']*'|"[^"$`]*"|\\.""", "", cause["next"])
        assert shlex.split(cause["next"]) and not re.search(r"[$`<\n]", bare), cause["next"]


@pytest.mark.needs("monitoring")
def test_a_hostile_reason_stays_text(product, lab, tenant):
    ready = resource("WaitCondition", handle=ref("handle"), timeout=3000)
    stack = tenant.create({"handle": resource("WaitConditionHandle"), "ready": ready})
    stack.notify("handle", status="FAILURE", reason=HOSTILE)
    stack.wait_status("CREATE_FAILED")
    assert "\x1b" in stack.show()["stack_status_reason"]
    assert_stays_text(everything_shown(product, tenant, stack, lab.env, "failed"))
