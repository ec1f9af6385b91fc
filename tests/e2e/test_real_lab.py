"""The ways to break the real cloud do break it, and leave it working afterwards."""

import pytest

from cloud import call
from harness.product import eventually
from harness.real_cloud import waiting_stack

pytestmark = pytest.mark.full


def token(cloud, user):
    user.log_in()
    headers = {"X-Auth-Token": user.token, "X-Subject-Token": user.token}
    return call("GET", f"{cloud.keystone_url}/auth/tokens", headers=headers)[0]["token"]


def test_an_admin_project(real_cloud):
    other = real_cloud.user(role="admin")
    with real_cloud.admin_project():
        assert [token(real_cloud, user)["is_admin_project"] for user in (real_cloud.admin, other)] == [True, False]
    assert "is_admin_project" not in token(real_cloud, other)


def test_a_second_region(real_cloud, real_cloud_tenant):
    def regions():
        catalog = token(real_cloud, real_cloud_tenant)["catalog"]
        return {frozenset(endpoint["region"] for endpoint in service["endpoints"]) for service in catalog}

    with real_cloud.second_region() as region:
        assert regions() == {frozenset({"RegionOne", region})}
    assert regions() == {frozenset({"RegionOne"})}


def test_the_engine_the_broker_and_the_compute_host_come_back(product, real_cloud, real_cloud_tenant):
    def heat_answers():
        return product.run("status", env=real_cloud.env, settings={"poll": {"request_timeout": "5s"}}).status != 3

    for service in ("rabbitmq", "heat-engine"):
        with real_cloud.stopped(service):
            assert not heat_answers()
        eventually(heat_answers)
    with real_cloud.stopped("nova-compute"):
        assert not (real_cloud.folder / "nova-compute.pid").exists()
    assert waiting_stack(real_cloud_tenant).physical_id("server")
