"""heat-engine is killed and started again. Its timers die with it, so Heat leaves the stack in progress for ever."""

import pytest

from harness.lab import private_lab
from harness.product import eventually
from harness.reports import cause_ids, the_blocker, the_cause
from resources import one_deployment

pytestmark = pytest.mark.needs("lab")


def test_the_stack_that_an_engine_lost_becomes_overdue(product, explain):
    with private_lab() as lab:
        daemon = product.daemon("--poll-interval", "1s", env=lab.env, settings={"verdict": {"overdue_after": "2s"}})
        # Heat must die before the timeout, even on a busy machine.
        stack = lab.user().create(one_deployment(), timeout=2)
        stack.wait_deployment("deploy")
        before = eventually(
            lambda: (report := daemon.report(stack.id)) and report["blockers"][0]["path"] == "deploy" and report
        )
        lab.control("kill-heat")
        assert "heat_lost_work" not in cause_ids(before)

        eventually(lambda: daemon.metric("blind", reason="api") == 1, "the daemon to say that it is blind")
        daemon.wait_polls(1, result="failed")
        assert daemon.report(stack.id)["stack"]["status"] == "IN_PROGRESS"
        product.run("status", env=lab.env, expect=3)

        lab.control("start-heat")
        report = daemon.wait_verdict(stack.id, "overdue", timeout=300)
        the_blocker(report, "deploy", "software_deployment")
        eventually(lambda: the_cause(daemon.report(stack.id), "heat_lost_work"), "the cause")
        eventually(lambda: daemon.metric("blind") == 0, "the daemon to see again")
        assert stack.show()["stack_status"] == "CREATE_IN_PROGRESS"
        product.run("status", env=lab.env, settings={"verdict": {"overdue_after": "2s"}}, expect=2)

        long_ago = {"verdict": {"overdue_after": "1s", "abandoned_after": "2s"}}
        eventually(lambda: explain(stack, **long_ago)["verdict"] == "abandoned", "the stack to count as abandoned")
        product.run("status", env=lab.env, settings=long_ago, expect=0)
        daemon.stop()
