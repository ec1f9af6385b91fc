"""Waits that are hard to come by: a signal through Swift, which the lab lacks, and a long sweep."""

from harness.sim import MINUTE, shapes

TEMP_URL = "https://swift.example.org/v1/AUTH_p/canary-container/handle?temp_url_sig=canary-signature"


def test_a_swift_signal_has_its_own_timeout_and_no_count(sim, product, tmp_path):
    properties = {"handle": TEMP_URL, "timeout": "600", "count": 2}
    stack = sim.stack(
        "swift",
        shapes.Shape(
            shapes.plain("handle", "OS::Heat::SwiftSignalHandle"),
            shapes.Spec("ready", "OS::Heat::SwiftSignal", ("handle",), waits=("CREATE",), properties=properties),
        ),
        age=7 * MINUTE,
    )
    saved = tmp_path / "swift.json"
    result = product.run("explain", stack.id, "--format", "json", "--save", saved, env=sim.env(), expect=0)
    report = result.json()
    [blocker] = report["blockers"]
    assert (report["verdict"], blocker["kind"], blocker["signals"]) == ("at_risk", "wait_condition", None)
    assert any("Swift" in gap for gap in report["unchecked"])
    assert "canary" not in result.output + saved.read_text()


def test_a_long_sweep_counts_on_standard_error(sim, product):
    sim.crowd(4, shapes.deployments())
    slowly = {"poll": {"requests_per_second": 4, "concurrency": 1}}
    result = product.run("status", "--format", "json", env=sim.env(), settings=slowly, expect=0)
    assert len(result.json()["stacks"]) == 4
    assert " of 4 stacks" in result.stderr
