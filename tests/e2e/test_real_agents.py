"""What a real Heat gives its guests' agents, and what its logs show of them."""

import pytest

from cloud import SILENT_HANG
from harness.product import eventually
from harness.real_cloud import assert_causes, hung_cluster, waiting_stack
from harness.reports import cause_ids, the_blocker
from magnum_cluster import MASTER_SERVER
from resources import one_deployment, server


@pytest.fixture
def explain(real_cloud_explain):
    return real_cloud_explain


@pytest.fixture
def tenant(real_cloud_tenant):
    return real_cloud_tenant


@pytest.mark.parametrize("log", ["heat-api.log", "heat-api-oslo.log"])
def test_a_poll_is_read_from_uwsgis_log_and_from_heats(explain, real_cloud, tenant, log):
    stack = waiting_stack(tenant)
    evidence = {"access_logs": [real_cloud.folder / log], "access_logs_complete": True}
    assert cause_ids(explain(stack, evidence=evidence)["admin"]) == {"agent_never_called"}
    stack.poll("server")
    eventually(lambda: cause_ids(explain(stack, evidence=evidence)["admin"]) == {"script_running"})


@pytest.mark.full
def test_a_poll_clears_the_causes_that_rest_on_parameters(explain, real_cloud, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(SILENT_HANG)
    stack = hung_cluster(tenant)
    stack.poll(MASTER_SERVER)
    reports = explain(stack, evidence={"access_logs": [real_cloud.folder / "heat-api.log"]})
    assert_causes({"admin": reports["admin"]}, "script_running")


@pytest.mark.full
def test_no_region_is_a_cause_only_where_there_are_several(explain, real_cloud, tenant):
    with real_cloud.reconfigured("heat.conf", "[DEFAULT]\nregion_name_for_services =", "heat-engine"):
        stack = waiting_stack(tenant)
        assert_causes(explain(stack))
        with real_cloud.second_region() as region:
            assert_causes(explain(stack), "callback_region_missing", saying=[region])


@pytest.mark.full
def test_a_replacing_update_on_the_legacy_engine(explain, real_cloud, tenant):
    network = tenant.network()

    def resources(user_data):
        return one_deployment(server(network, user_data=user_data), actions=["CREATE", "DELETE"])

    with real_cloud.legacy_engine():
        stack = tenant.create(resources("one"))
        stack.signal("deploy")
        stack.wait_status("CREATE_COMPLETE")
        first, old_server = stack.physical_id("deploy"), stack.physical_id("server")
        stack.update(resources("two"))
        eventually(lambda: stack.physical_id("deploy", "IN_PROGRESS") != first)
        stack.signal("deploy")
        deleting = f"select count(*) from heat.software_deployment where id = '{first}' and action = 'DELETE'"
        eventually(lambda: real_cloud.sql(deleting) == "1")
        reports = explain(stack, verdict={"allowance_max": "1s"})
        for report in reports.values():
            assert the_blocker(report, "deploy", "software_deployment")["server"]["id"] == old_server
        assert_causes(reports)
