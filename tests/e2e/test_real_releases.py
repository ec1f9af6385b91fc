"""The reference case and an update, on Heat 16 and on the legacy engine."""

import pytest

from cloud import SILENT_HANG
from harness.real_cloud import assert_causes, hung_cluster, waiting_stack
from harness.reports import the_blocker
from magnum_cluster import MASTER_DEPLOYMENT
from resources import config, one_deployment, server

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", autouse=True, params=["heat_16", "legacy_engine"])
def heat(request, real_cloud):
    with getattr(real_cloud, request.param)():
        yield request.param


def test_it_is_the_heat_that_was_asked_for(real_cloud, real_cloud_tenant, heat):
    stack = real_cloud_tenant.create({"config": config()}).wait_status("CREATE_COMPLETE")
    database = {"heat_16": "heat16", "legacy_engine": "heat"}[heat]
    convergence = real_cloud.sql(f"select convergence from {database}.stack where id = '{stack.id}'")
    assert convergence == {"heat_16": "1", "legacy_engine": "0"}[heat]


def test_the_reference_case(real_cloud_explain, real_cloud_tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(SILENT_HANG)
    stack = hung_cluster(real_cloud_tenant)
    reports = real_cloud_explain(stack)
    assert_causes(reports, "callback_unresolvable", "callback_inside_guest_subnet")
    for report in reports.values():
        assert the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")["server"]["status"] == "ACTIVE"


def test_an_update_waits_for_its_deployment_and_then_completes(real_cloud_explain, real_cloud_tenant):
    network = real_cloud_tenant.network()
    stack = waiting_stack(real_cloud_tenant, network)
    stack.signal("deploy")
    stack.wait_status("CREATE_COMPLETE")
    stack.update(one_deployment(server(network)) | {"config": config(config="false")})
    stack.wait_resource("deploy", "UPDATE_IN_PROGRESS")
    stack.wait_deployment("deploy")
    for report in real_cloud_explain(stack).values():
        assert (report["stack"]["action"], report["verdict"]) == ("UPDATE", "progressing")
        assert the_blocker(report, "deploy", "software_deployment")["server"]["id"] == stack.physical_id("server")
    stack.signal("deploy")
    stack.wait_status("UPDATE_COMPLETE")
    for report in real_cloud_explain(stack).values():
        assert (report["verdict"], report["blockers"], report["causes"]) == ("completed", [], [])
