"""A server's name or id, and a subnet's name, against a real Nova and Neutron: as an admin and as a member."""

import pytest

from cloud import unique
from harness.real_cloud import waiting_stack

pytestmark = pytest.mark.full


def test_a_server_leads_to_its_stack(product, real_cloud_credential, real_cloud_tenant):
    name = unique("db (1)+")
    stack = waiting_stack(real_cloud_tenant, name=name)
    for env in (real_cloud_credential, real_cloud_tenant.env):
        for given in (name, stack.physical_id("server")):
            report = product.run("explain", given, "--format", "json", env=env, expect=0).json()
            assert report["stack"]["id"] == stack.id


def test_a_subnets_router_decides_its_preflight(product, real_cloud_credential, real_cloud_tenant):
    name = unique("subnet")
    made = real_cloud_tenant.network(name=name)

    def findings(env, expect):
        [target] = product.run("preflight", "--subnet", name, "--format", "json", env=env, expect=expect).json()[
            "targets"
        ]
        return [finding["id"] for finding in target["findings"]]

    envs = (real_cloud_credential, real_cloud_tenant.env)
    assert [findings(env, 0) for env in envs] == [[], []]
    real_cloud_tenant.neutron("PUT", f"/routers/{made['router']}", {"router": {"admin_state_up": False}})
    assert [findings(env, 1) for env in envs] == [["guest_traffic_blocked"]] * 2
