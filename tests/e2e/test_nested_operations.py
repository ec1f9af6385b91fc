"""A nested stack that runs while its root is complete, as when a group scales out."""

from harness.lab import only
from harness.product import eventually
from harness.reports import paths
from harness.sim import MINUTE, shapes
from harness.sim_fixtures import logged_verdicts
from resources import one_wait_condition, ref, resource

INNER = shapes.Shape(shapes.nest("outer", "o.yaml", shapes.Shape(shapes.nest("group", "g.yaml", shapes.deployments()))))


def at_rest(sim, name="shop", **options):
    return sim.stack(name, INNER, age=300 * MINUTE, timeout=600, **options).finish(ago=290 * MINUTE)


def test_a_hung_scale_out_on_the_real_heat(lab, tenant, product, explain):
    group = resource("AutoScalingGroup", min_size=0, max_size=2, desired_capacity=0, resource={"type": "member.yaml"})
    change = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    grow = resource("ScalingPolicy", auto_scaling_group_id=ref("workers"), **change)
    root = tenant.create({"workers": group, "grow": grow}, files={"member.yaml": one_wait_condition(count=1)})
    root.wait_status("CREATE_COMPLETE")
    assert explain(root)["verdict"] == "completed"
    impatient = {"verdict": {"allowance_max": "1s"}}
    daemon = product.daemon(env=lab.env, settings=only(tenant, **impatient))

    tenant.heat("POST", root.resources()["grow"]["url"] + "/signal", {})

    def waits_for_signal(report):
        # With so short an allowance, the making of its handle can be a stall too.
        return report["verdict"] == "stalled" and [it["kind"] for it in report["blockers"]] == ["wait_condition"]

    [report] = eventually(lambda: list(filter(waits_for_signal, daemon.reports())))
    nested_id, [path] = root.physical_id("workers"), paths(report)
    assert root.show()["stack_status"] == "CREATE_COMPLETE"
    assert [report["stack"][key] for key in ("id", "name", "root_id")] == [nested_id, f"{root.name}/workers", root.id]
    assert path.endswith("/ready")
    explained = explain(root, **impatient)
    assert (explained["stack"]["id"], explained["verdict"], paths(explained)) == (nested_id, "stalled", [path])
    listed = product.run("status", env=lab.env, settings=only(tenant, **impatient), expect=1).stdout
    assert f"{root.name}/workers" in listed

    root.notify("workers/" + path.replace("/ready", "/handle"))
    daemon.wait_verdict(nested_id, "completed")
    assert explain(root)["stack"]["id"] == root.id


def test_it_is_named_by_its_path_and_outlives_a_restart_after_it_has_failed(sim, watch_sim, product):
    group = at_rest(sim).act_alone("outer/group", "*/deployment", ago=40 * MINUTE)
    daemon = watch_sim()
    report = daemon.wait_verdict(group.id, "stalled")
    assert (report["stack"]["name"], paths(report)) == ("shop/outer/group", ["deployment"])
    group.time_out()
    daemon.wait_verdict(group.id, "timed_out")
    daemon.restart()
    assert daemon.wait_verdict(group.id, "timed_out")["stack"]["name"] == "shop/outer/group"
    for given in (group.id, "shop", "shop/outer/group"):
        explained = product.run("explain", given, "--format", "json", env=sim.env(), expect=0).json()
        assert (explained["stack"]["id"], explained["verdict"]) == (group.id, "timed_out")


def test_the_settings_pick_it_by_its_root(sim, watch_sim):
    roots = [at_rest(sim, "shop"), at_rest(sim, "scratch"), at_rest(sim, "tagged", tags=["ci"])]
    shop, *others = [root.act_alone("outer/group", "*/deployment", ago=40 * MINUTE) for root in roots]
    daemon = watch_sim(stacks={"exclude": {"names": ["scratch"], "tags": ["ci"]}, "important": {"names": ["shop"]}})
    assert daemon.wait_verdict(shop.id, "stalled")["stack"]["important"]
    daemon.wait_polls(3)
    assert [report["stack"]["id"] for report in daemon.reports()] == [shop.id]
    assert [logged_verdicts(daemon, stack) for stack in others] == [[], []]


def test_what_a_failed_root_has_left_running_is_no_operation_of_its_own(sim, watch_sim, product):
    root = sim.stack("shop", INNER, age=65 * MINUTE)
    with sim.world.lock:
        root._set("FAILED", sim.now() - 5 * MINUTE, "Timed out")
    daemon = watch_sim()
    daemon.wait_verdict(root.id, "timed_out")
    daemon.wait_polls(3)
    assert [report["stack"]["id"] for report in daemon.reports()] == [root.id]
    assert product.run("status", "--format", "json", env=sim.env(), expect=0).json()["stacks"] == []
