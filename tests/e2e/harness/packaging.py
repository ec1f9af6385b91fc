"""The RPM, and a fresh Debian root in which systemd-nspawn boots a real systemd to install it under."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.product import CACHE, PATIENCE, ROOT, Processes, Result, eventually

INSTALLED = CACHE / "packaging"
AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
BARE = ["env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8"]
UNIT = "heat-watchdog.service"
# Seconds. Booting and packing are slow while other tests hold the cores.
SLOW = 5 * PATIENCE


def run(*command, expect=0, stdin="", timeout=SLOW, **options):
    """`expect` is the exit status that the command must have, or None for any."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout, **options)
    result = Result(done.returncode, done.stdout, done.stderr)
    assert expect in (None, result.status), f"{words}: exit status {result.status}, not {expect}:\n{result.output}"
    return result


def code_blocks(page, heading):
    """The fenced blocks under one heading of a page of docs/."""
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", section, re.M | re.S)


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = Path(folder) / f"{name}.crt", Path(folder) / f"{name}.key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -addext subjectAltName=IP:127.0.0.1"
    run("openssl", "req", *options.split(), "-subj", f"/CN={name}", "-out", cert, "-keyout", key)
    return cert, key


@contextlib.contextmanager
def _lock(name):
    with (INSTALLED / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture(scope="session")
def rpm_file():
    """The one that tests/run built, or else one built now, once for all workers."""
    if given := os.environ.get("HEAT_WATCHDOG_RPM"):
        return Path(given).resolve()
    folder = Path(os.environ["LAB_SESSION"])
    with _lock("build"):
        if not any(folder.glob("*.rpm")):
            shutil.copy(run(ROOT / "tests/checks.d/60-rpm", timeout=None).stdout.strip(), folder)
    return next(folder.glob("*.rpm"))


@pytest.fixture(scope="session")
def rpm_payload(rpm_file, tmp_path_factory):
    """A folder with the package's files."""
    folder = tmp_path_factory.mktemp("payload")
    run("bash", "-o", "pipefail", "-c", 'rpm2cpio "$0" | cpio -idm --quiet', rpm_file, cwd=folder)
    return folder


def next_release(payload, folder):
    """A later package, with the spec's own scriptlets and file list, but other default settings and no compiling."""
    install = f"""%install
cp -a {payload}/. %{{buildroot}}
echo '# A later release' >> %{{buildroot}}/etc/heat-watchdog/heat-watchdog.toml
"""
    spec = (ROOT / "packaging/heat-watchdog.spec").read_text()
    spec = re.sub(r"^%prep\n.*?(?=^%pre\n)", install, spec, flags=re.M | re.S)
    (folder / "later.spec").write_text(re.sub(r"^Release:.*", "Release: 999", spec, flags=re.M))
    macros = [f"_topdir {folder}", f"_sourcedir {ROOT}/systemd", "_binary_payload w1.gzdio"]
    run("rpmbuild", "--nodeps", "-bb", *(f"--define={macro}" for macro in macros), folder / "later.spec")
    return next(folder.glob("RPMS/*/*.rpm"))


class Controller:
    """A booted system. Its commands run as root."""

    def __init__(self, root, init):
        self.root, self.init = root, init
        self.enter = [*AS_ROOT, "nsenter", f"--target={init}", "--all", "--root", "--wd", *BARE]

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def sh(self, script, **options):
        return self.run("bash", "-euo", "pipefail", "-c", script, **options).stdout.strip()

    def write(self, path, text):
        self.run("install", "-D", "-m", "0644", "/dev/stdin", path, stdin=text)

    def rpm(self, verb, package):
        """Debian's own packages are not in rpm's database, hence --nodeps."""
        if isinstance(package, Path):
            run(*AS_ROOT, "cp", package, self.root / "root")
            package = f"/root/{package.name}"
        result = self.run("rpm", verb, "--nodeps", package)
        assert "scriptlet failed" not in result.output and "not found" not in result.output, result.output

    def systemctl(self, verb, **options):
        return self.run("systemctl", verb, UNIT, **options).stdout.strip()

    def unit(self, name):
        return self.run("systemctl", "show", "--value", f"--property={name}", UNIT).stdout.strip()

    def wait_unit(self, name, pattern):
        def matches():
            value = self.unit(name)
            assert re.search(pattern, value), value
            return value

        return eventually(matches, f"{name} to match {pattern}", interval=0.5)

    def journal(self, *matches):
        lines = self.run("journalctl", "--quiet", "--all", "--output=json", *matches).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def get(self, path):
        return self.run("curl", "--silent", "--show-error", "--fail", f"http://127.0.0.1:18004{path}").stdout

    def start_beside(self, processes, *arguments):
        """Starts this machine's Python, with `sim` on its path, on the system's own loopback."""
        path = f"PYTHONPATH={processes.folder}"
        shutil.copytree(Path(__file__).with_name("sim"), processes.folder / "sim", dirs_exist_ok=True)
        command = ["nsenter", f"--target={self.init}", "--net", *BARE, path, sys.executable, "-B", *arguments]
        return processes.start([*AS_ROOT, *command])


def _init_below(pid):
    """The first descendant that is process 1 of another namespace, once it has become systemd."""
    for child in run("ps", "-o", "pid=", "--ppid", pid, expect=None).stdout.split():
        status = Path(f"/proc/{child}/status").read_text()
        if re.search(r"^NSpid:.*\t1$", status, re.M) and status.startswith("Name:\tsystemd\n"):
            return int(child)
        if found := _init_below(child):
            return found
    return None


@contextlib.contextmanager
def fresh_root():
    folder = Path(tempfile.mkdtemp(prefix="heat-watchdog-root-"))
    try:
        run(*AS_ROOT, "cp", "-a", INSTALLED / "root", folder / "root")
        yield folder / "root"
    finally:
        run(*AS_ROOT, "rm", "-rf", "--one-file-system", folder)


@contextlib.contextmanager
def boot(private_network=True):
    # Two at once would share one control group.
    with fresh_root() as root, _lock("boot"), Processes(root.parent) as processes:
        options = [
            "--quiet",
            "--register=no",
            "--keep-unit",
            "--link-journal=no",
            "--console=pipe",
            "--resolv-conf=off",
        ]
        options += ["--private-network"] if private_network else []
        # basic.target would start Debian's timers, and with them apt.
        targets = ["systemd.unit=basic.target", "systemd.mask=timers.target"]
        nspawn = processes.start([*AS_ROOT, "systemd-nspawn", *options, "-D", root, "--boot", "--", *targets])

        def booted():
            if nspawn.poll() is not None:
                pytest.fail(f"systemd-nspawn exited:\n{nspawn.log.read_text()}")
            assert (init := _init_below(nspawn.pid))
            controller = Controller(root, init)
            controller.run("systemctl", "is-active", "basic.target")
            return controller

        controller = eventually(booted, "the system to boot", SLOW, interval=0.5)
        # As on EL9, where installing a service does not enable it.
        controller.write("/usr/lib/systemd/system-preset/99-default-disable.preset", "disable *\n")
        try:
            yield controller
        finally:
            # Killing process 1 ends every process of the system.
            run(*AS_ROOT, "kill", "-KILL", controller.init, expect=None)
            nspawn.wait(SLOW)
