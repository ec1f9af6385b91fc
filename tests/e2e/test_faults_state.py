"""The state directory is full or read-only, or the daemon is killed while it writes there."""

import errno
import itertools
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.product import eventually
from harness.sim import faults, shapes
from harness.sim_fixtures import assert_still_stalled, stalled_stack, wait_seeing


class OwnDisk:
    """Gives the daemon a small file system as its state directory, in a mount namespace of its own."""

    def __init__(self, product, folder, options):
        self.folder = folder
        folder.mkdir()
        script = f'mount -t tmpfs -o size=4m,{options} state "$0" && exec "$@"'
        wrapper, command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)], product.command
        product.command = lambda *args: [*wrapper, *command(*args)]

    def seen_by(self, daemon):
        return Path(f"/proc/{daemon.process.pid}/root{self.folder}")

    def make_writable(self, daemon):
        inside = ["nsenter", f"--target={daemon.process.pid}", "--user", "--mount", "--preserve-credentials"]
        subprocess.run([*inside, "mount", "--options-mode=ignore", "-o", "remount,rw", self.folder], check=True)


def saved(folder, stack):
    return any(stack.id.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def watch_a_failure(sim, daemon, name):
    stack = stalled_stack(sim, name)
    daemon.wait_verdict(stack.id, "stalled")
    daemon.wait_verdict(stack.time_out().id, "timed_out")
    return stack


def fill(file):
    with open(file, "ab", buffering=0) as filler, pytest.raises(OSError) as error:
        while True:
            filler.write(bytes(4096))
    assert error.value.errno == errno.ENOSPC


def test_a_full_state_directory(sim, product, watch_sim, tmp_path):
    disk = OwnDisk(product, tmp_path / "disk", "rw")
    daemon = watch_sim("--state-dir", disk.folder)
    first, folder = watch_a_failure(sim, daemon, "first"), disk.seen_by(daemon)
    eventually(lambda: saved(folder, first))

    def fails_to_save():
        # Again each time, since a save that was under way gives some room back.
        fill(folder / "filler")
        stack = watch_a_failure(sim, daemon, "later")
        return "No space left" in daemon.log and stack

    later = eventually(fails_to_save)
    wait_seeing(daemon)
    eventually(lambda: saved(folder, first))

    (folder / "filler").unlink()
    eventually(lambda: saved(folder, later))


def test_a_read_only_state_directory(sim, product, watch_sim, tmp_path):
    disk = OwnDisk(product, tmp_path / "disk", "ro")
    daemon = watch_sim("--state-dir", disk.folder)
    stack = watch_a_failure(sim, daemon, "first")
    eventually(lambda: "Read-only file system" in daemon.log)
    wait_seeing(daemon)
    disk.make_writable(daemon)
    eventually(lambda: saved(disk.seen_by(daemon), stack))


@pytest.mark.parametrize("kills", [8, pytest.param(40, marks=pytest.mark.full)])
def test_sigkill_at_any_moment(sim, watch_sim, tmp_path, kills):
    stack, daemon = stalled_stack(sim), watch_sim("--state-dir", tmp_path / "state")
    before = daemon.wait_verdict(stack.id, "stalled")
    failed = watch_a_failure(sim, daemon, "failed")
    eventually(lambda: saved(tmp_path / "state", failed))

    def churn():
        """Every poll has something new to save in both files, but too few incidents to push the first one out."""
        with sim.world.lock:
            if running := [s for s in sim.world.running.values() if s.name == "churn"]:
                running[0].finish()
            elif next(made) < 900:
                stalled_stack(sim, "churn", shapes.slow())

    moments, made = random.Random(1), itertools.count()
    with sim.heat.fault(faults.before(churn), calls="stacks"):
        for _ in range(kills):
            time.sleep(moments.uniform(0, 0.5))
            assert daemon.restart(signal.SIGKILL).running
    after = daemon.wait_verdict(stack.id, "stalled")
    assert (after["stack"], after["blockers"][0]["since"]) == (before["stack"], before["blockers"][0]["since"])
    assert_still_stalled(daemon, stack)
    daemon.wait_verdict(failed.id, "timed_out")
    assert "damaged" not in daemon.log
    eventually(lambda: saved(tmp_path / "state", failed))
