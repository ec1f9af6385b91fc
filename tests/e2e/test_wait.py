"""`wait`, as a pipeline runs it: with a member's credential and no settings file."""

import contextlib
import json
import os
import pty
import re
import threading

import pytest

from harness.product import PATIENCE, eventually
from harness.sim import MINUTE, faults, shapes
from harness.sim_fixtures import LEAF, stalled_stack
from harness.waiting import FAST, Waiting
from resources import one_wait_condition


@pytest.fixture
def member(sim):
    sim.keystone.set_roles("member", "reader")
    return sim.env() | FAST


@pytest.fixture
def wait(product, member):
    return lambda *args, env=None: Waiting(product, member | (env or {}), *args)


def own_stack(sim, shape=None, name="app", **options):
    return sim.stack(name, shape or shapes.deployments("first", "second"), project="admin", **options)


def wait_polls(sim, count):
    target = len(sim.calls("stacks")) + count
    eventually(lambda: len(sim.calls("stacks")) >= target, f"{count} polls")


def test_a_log_has_one_line_for_each_change_and_the_report_goes_to_standard_output(sim, wait):
    # Changes that are a minute old are read once, so no signal falls in the middle of a read.
    stack = own_stack(sim, age=2 * MINUTE)
    waiting = wait("app", "--format", "json").says("first")
    wait_polls(sim, 5)
    stack.signal(ago=MINUTE)
    waiting.says("second")
    stack.signal()
    assert json.loads(waiting.ends(0))["verdict"] == "completed"
    assert re.findall(r"(\d) of 3 resources", waiting.log) == ["1", "2", "3"]
    assert len(waiting.log.splitlines()) == 3 and "\x1b" not in waiting.log


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        (lambda stack: stack.finish(), 0, "CREATE completed"),
        (lambda stack: stack.fail(), 2, "exited with status 1"),
        (lambda stack: stack.time_out(), 2, "CREATE timed out"),
        (lambda stack: stack.time_out(rollback=True).finish(), 2, "was rolled back"),
        (lambda stack: stack.finish().delete(), 0, "DELETE completed"),
    ],
    ids=["completed", "failed", "timed out", "rolled back", "deleted"],
)
def test_a_stack_that_has_already_ended(sim, wait, ending, status, said):
    ending(own_stack(sim))
    assert said in wait("app").ends(status)


def test_an_action_that_begins_just_after_the_first_look_is_the_one_awaited(sim, wait):
    stack = own_stack(sim, age=MINUTE).finish(ago=30)
    polls = []

    def update_at_the_second_poll(request, normal, _):
        if request.value("status") == "IN_PROGRESS" and sim.calls("resources") and not polls:
            polls.append(stack.update(hang="second"))
        return normal()

    with sim.heat.fault(update_at_the_second_poll, calls="stacks"):
        waiting = wait("app").says("UPDATE progressing")
    stack.fail()
    assert "UPDATE failed" in waiting.ends(2)


def test_a_rollback_is_waited_for_and_is_a_failure(sim, wait):
    stack = own_stack(sim)
    waiting = wait(stack.id).says("first")
    stack.time_out(rollback=True)
    waiting.says("ROLLBACK progressing")
    wait_polls(sim, 3)
    assert waiting.process.poll() is None
    stack.finish()
    assert "CREATE timed out" in waiting.ends(2)


def test_a_deletion_fails_a_create_but_completes_a_delete(sim, wait):
    stack = own_stack(sim)
    waiting = wait("app").says("first")
    stack.delete(hang="server")
    waiting.ends(2)
    assert "a DELETE has followed" in waiting.log
    waiting = wait("app").says("DELETE progressing")
    stack.finish()
    assert "DELETE completed" in waiting.ends(0)


def test_a_stack_deleted_long_ago_or_a_part_of_a_name_is_not_taken(sim, wait):
    own_stack(sim, age=60 * MINUTE).finish(ago=50 * MINUTE).delete(ago=40 * MINUTE)
    other = own_stack(sim, name="app-2").finish()
    waiting = wait("app")
    assert waiting.ends(3) == ""
    assert 'found no stack or Magnum cluster "app"' in waiting.log and other.id in waiting.log
    assert "admin role" not in waiting.log


def test_fail_on_gives_up_at_that_verdict_with_the_cause(sim, wait):
    own_stack(sim, shapes.magnum(parameters=shapes.SILENT_HANG))
    waiting = wait("app", "--fail-on", "at_risk").says("progressing")
    sim.advance(20 * MINUTE)
    waiting.says("stalled")
    assert "callback_unresolvable" in wait("app", "--fail-on", "stalled").ends(1)
    assert waiting.process.poll() is None
    sim.advance(25 * MINUTE)
    waiting.ends(1)
    assert "it is at risk" in waiting.log
    sim.advance(20 * MINUTE)
    assert "overdue" in wait("app").ends(2)


def test_the_timeout_gives_up_with_the_blocker_or_cannot_tell(sim, wait):
    own_stack(sim)
    waiting = wait("app", "--timeout", "1s")
    assert "first" in waiting.ends(1) and "--timeout" in waiting.log
    with sim.heat.fault(faults.status(503)):
        assert wait("app", "--timeout", "1s").ends(3) == ""


def test_it_outlives_a_short_outage_and_not_a_long_one(sim, wait):
    stack = own_stack(sim)
    with sim.heat.fault(faults.status(503)):
        waiting = wait("app").says("trying again")
    waiting.says("first")
    sim.keystone.revoke()
    sim.heat.stop()
    waiting.says("cannot reach Heat")
    stack.finish()
    sim.heat.start()
    waiting.ends(0)
    assert waiting.log.count("trying again") == waiting.log.count("answers again") == 2
    sim.heat.stop()
    waiting = wait("app", env={"HEAT_WATCHDOG_POLL__MAX_LAG": "1s"})
    assert waiting.ends(3) == "" and "poll.max_lag" in waiting.log


def test_a_wrong_password_is_not_tried_again(sim, wait):
    wait("app", env={"OS_PASSWORD": "wrong"}).ends(3)
    assert len(sim.calls("login")) == 1


def test_a_quiet_stack_costs_heat_a_list_each_poll_and_an_event_every_third(sim, wait):
    stalled_stack(sim, "app", project="admin")
    wait("app").says(LEAF)
    wait_polls(sim, 5)
    since = len(sim.requests)
    wait_polls(sim, 12)
    calls = [request.call for request in sim.calls(service="heat", since=since)]
    assert set(calls) == {"stacks", "events"} and calls.count("events") <= calls.count("stacks") // 3 + 1
    assert len(sim.calls("resources")) == len(sim.calls("stack")) == 1


def test_a_terminal_is_redrawn_in_place(sim, product, member):
    stack = own_stack(sim)
    ours, theirs = pty.openpty()
    waiting = Waiting(product, member | {"TERM": "xterm", "NO_COLOR": "1"}, "app", stderr=theirs)
    os.close(theirs)
    shown = bytearray()

    def read():
        # An error is Linux's way of saying that the other end has closed.
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown.extend(chunk)

    reader = threading.Thread(target=read)
    reader.start()
    eventually(lambda: shown.count(b"first, no signal") > 2, "three drawings")
    stack.finish()
    assert "CREATE completed" in waiting.ends(0)
    reader.join(PATIENCE)
    drawings = re.split(r"\x1b\[(\d+)A", shown.decode())
    assert [drawing.count("\n") for drawing in drawings[::2]] == [*map(int, drawings[1::2]), 0]


@pytest.mark.parametrize(
    ("flags", "said"), [(["--timeout", "20"], "with a unit"), (["--fail-on", "soon"], "stalled, at_risk")]
)
def test_a_bad_flag_says_what_to_write(product, flags, said):
    assert said in product.run("wait", "app", *flags, expect=3).stderr


def test_a_member_of_a_real_cloud_follows_a_create_and_a_delete(product, tenant):
    stack = tenant.create(one_wait_condition())
    waiting = Waiting(product, tenant.env, stack.name, "--poll-interval", "1s").says("0 of 3 signals")
    for number in range(3):
        stack.notify("handle", status="SUCCESS", id=str(number))
    assert "CREATE completed" in waiting.ends(0)
    stack.delete()
    assert "DELETE completed" in Waiting(product, tenant.env, stack.name, "--poll-interval", "1s").ends(0)
