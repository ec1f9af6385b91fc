"""What a credential may see and do on the real cloud, and a dead engine or broker."""

import pytest

from harness.product import eventually
from harness.real_cloud import ACCESS_RULES, documented_credential, waiting_stack
from harness.sim_fixtures import wait_blind, wait_seeing

ROLES = [{"name": "admin"}, {"name": "reader"}]


def check(product, env, expect, **settings):
    result = product.run("check", "--format", "json", env=env, settings=settings, expect=expect)
    return {line["name"]: f"{line['result']}: {line['detail']}" for line in result.json()["checks"]}


def test_where_keystone_names_an_admin_project_only_that_one_will_do(product, real_cloud, real_cloud_tenant):
    stack = waiting_stack(real_cloud_tenant)
    with real_cloud.admin_project():
        elsewhere = documented_credential(real_cloud)
        assert "admin project" in product.run("status", env=elsewhere, expect=3).stderr
        assert "admin_project_name" in check(product, elsewhere, 3)["projects"]
        there = real_cloud.admin.application_credential(roles=ROLES, access_rules=ACCESS_RULES)["env"]
        assert check(product, there, 0)["projects"] == "ok: all are visible"
        # An engine that another test killed may have left stacks behind.
        assert stack.name in product.run("status", "--name", stack.name, env=there, expect=0).stdout


@pytest.mark.full
def test_a_stricter_policy_in_heat_is_noticed(product, real_cloud, real_cloud_credential, tmp_path):
    (tmp_path / "policy.yaml").write_text("context_is_admin: role:cloud_admin\n")
    with real_cloud.reconfigured("heat.conf", f"[oslo_policy]\npolicy_file = {tmp_path}/policy.yaml", "heat-api"):
        assert "context_is_admin" in product.run("status", env=real_cloud_credential, expect=3).stderr


@pytest.mark.full
def test_an_empty_heat_16_with_the_new_policy_defaults(product, real_cloud, real_cloud_credential):
    """It shows its engines only to a system reader, which says nothing about the list of stacks."""
    more = "[oslo_policy]\nenforce_new_defaults = true"
    with real_cloud.heat_16(), real_cloud.reconfigured("heat16/heat.conf", more, "heat16-api"):
        lines = check(product, real_cloud_credential, 0)
        assert lines["projects"] == "ok: all are visible" and "403" in lines["engines"]
        assert "admin role" in check(product, real_cloud.user().env, 3)["projects"]


def test_check_tries_a_real_server_and_the_console(product, real_cloud, real_cloud_credential, real_cloud_tenant):
    server_id = waiting_stack(real_cloud_tenant).resources()["server"]["physical_resource_id"]
    lines = check(product, real_cloud_credential, 3, evidence={"console": True})
    assert [name for name, line in lines.items() if line.startswith("failed")] == ["console"]
    assert '{"service": "compute", "method": "POST", "path": "/**/servers/*/action"}' in lines["console"]
    assert lines["access rules"].startswith("ok") and lines["nova"] == "ok: answers"
    assert any(request["target"].split("?")[0].endswith(server_id) for request in real_cloud.requests())
    assert check(product, real_cloud.env, 0, evidence={"console": True})["console"].startswith("ok")


def test_check_names_the_rules_that_are_lacking(product, real_cloud):
    def without(ending):
        return documented_credential(real_cloud, [rule for rule in ACCESS_RULES if not rule["path"].endswith(ending)])

    lines = check(product, without("/ports"), 0)
    assert lines["access rules"].startswith("warning: do not allow GET /**/ports (network);")
    assert '{"service": "network", "method": "GET", "path": "/**/ports"}' in lines["neutron"]
    assert check(product, without("/events"), 3)["access rules"].startswith("failed")


@pytest.mark.full
def test_a_heat_with_no_service_type(product, real_cloud, real_cloud_credential):
    with real_cloud.reconfigured("heat.conf", "[keystone_authtoken]\nservice_type =", "heat-api"):
        said = product.run("status", env=real_cloud_credential, expect=3).stderr
    assert "Heat needs [keystone_authtoken] service_type = orchestration" in " ".join(said.split())


@pytest.mark.parametrize("service", ["heat-engine", pytest.param("rabbitmq", marks=pytest.mark.full)])
def test_a_dead_engine_or_broker_is_named(product, real_cloud, real_cloud_credential, service):
    # Other tests leave stacks running. Reading several at once could take the last of heat-api's 8 threads.
    settings = {"poll": {"interval": "1s", "request_timeout": "5s", "concurrency": 1}}
    daemon = product.daemon(env=real_cloud_credential, settings=settings)
    wait_seeing(daemon)
    with real_cloud.stopped(service):
        said = product.run("status", env=real_cloud_credential, settings=settings, expect=3).stderr
        assert "no heat-engine answers" in said and "broker" in said
        assert "broker" in wait_blind(daemon, "no_engine")
    eventually(lambda: daemon.health()["blind"] is None, "the daemon to see", timeout=300)
