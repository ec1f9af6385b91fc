"""Runs the real binary, as a command or as a daemon, in an environment that holds only what a test gives it."""

import contextlib
import http.client
import itertools
import json
import os
import random
import re
import socket
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from signal import SIGKILL, SIGTERM

import pytest
import tomli_w

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heat-watchdog-tests"
BINARY = Path(os.environ.get("HEAT_WATCHDOG_BINARY") or ROOT / "target/debug/heat-watchdog").resolve()
# Seconds. Far more than anything needs, since a wait ends as soon as its condition holds.
PATIENCE = 120

_port_claims = []


def free_port():
    """A port that no other test gets, even while nothing listens on it."""
    while True:
        # Below the range that the kernel hands to outgoing connections.
        port = random.SystemRandom().randrange(22000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0heat-watchdog-tests-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


def eventually(check, what="", timeout=PATIENCE, interval=0.2):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion, a list that is too short and a refused connection all mean "not yet". So `check` must end in
    `return`. A missing key fails at once, since a renamed field is not worth waiting for.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            if value := check():
                return value
            failure, last = None, repr(value)
        except (AssertionError, IndexError, OSError, http.client.HTTPException) as error:
            failure, last = error, f"{type(error).__name__}: {error}"
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or check.__name__}; last: {last}") from failure
        time.sleep(interval)


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


def request(url, method="GET", body=None, headers=None, context=None, timeout=PATIENCE):
    """One HTTP request, with no proxy and no redirect. Every status is a Reply. A body that is not bytes is JSON."""
    headers = dict(headers or {})
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        headers.setdefault("Content-Type", "application/json")
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=context))
    with opener.open(urllib.request.Request(url, body, headers, method=method), timeout=timeout) as reply:
        return Reply(reply.status, reply.headers, reply.read())


class Processes:
    """Helper processes. Each has its own process group, which is killed when the `with` block ends."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._started):
            self.stop(process)

    def start(self, command, log=None, **options):
        """A Popen. Its output is appended to the file `process.log`, unless `options` send it elsewhere."""
        command = [str(word) for word in command]
        log = Path(log or self.folder / f"{Path(command[0]).name}-{len(self._started)}.log")
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, start_new_session=True, **streams | options)
        process.log = log
        self._started.append(process)
        return process

    @staticmethod
    def stop(process, grace=5):
        # Once a process has been waited for, its id may be another's.
        if process.returncode is not None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, SIGTERM)
            deadline = time.monotonic() + grace
            exited = os.WEXITED | os.WNOHANG | os.WNOWAIT
            while time.monotonic() < deadline and not os.waitid(os.P_PID, process.pid, exited):
                time.sleep(0.02)
            os.killpg(process.pid, SIGKILL)
        process.wait()


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def json(self):
        assert self.stdout.strip(), f"no result; exit status {self.status}: {self.stderr}"
        return json.loads(self.stdout)


class Product(Processes):
    """The binary, with `folder` as its home and working directory."""

    def __init__(self, folder):
        super().__init__(folder)
        self._numbers = itertools.count()
        self.daemons = []

    def environment(self, env=None):
        """Only `env` and the bare minimum. A value of None removes a variable."""
        given = {"PATH": "/usr/bin:/bin", "HOME": self.folder, "LANG": "C.UTF-8"} | (env or {})
        return {key: str(value) for key, value in given.items() if value is not None}

    def write_settings(self, settings, path=None):
        """Writes a dict as TOML, in a folder of its own unless `path` is given, and returns the file."""
        path = Path(path or self.folder / f"etc-{next(self._numbers)}/heat-watchdog.toml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomli_w.dumps(json.loads(json.dumps(settings, default=str))))
        return path

    def command(self, *args, settings=None):
        config = [] if settings is None else ["--config", self.write_settings(settings)]
        return [str(word) for word in (BINARY, *args, *config)]

    def run(self, *args, env=None, settings=None, expect=None, timeout=2 * PATIENCE):
        """Runs one command to its end. `expect` is the exit status that it must have."""
        done = subprocess.run(
            self.command(*args, settings=settings),
            env=self.environment(env),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert expect in (None, result.status), f"exit status {result.status}, not {expect}:\n{result.output}"
        return result

    def daemon(self, *args, env=None, settings=None, command=("run",), wait=True):
        """Starts `run` on a free port. It polls every 500 ms unless the flags or settings say otherwise."""
        daemon = Daemon(self, [*command, *args], env, settings, self.folder / f"daemon-{next(self._numbers)}.log")
        self.daemons.append(daemon)
        return daemon.start(wait)


_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def parse_metrics(text):
    """(name, labels, value) for each sample of a scrape."""

    def unescape(value):
        return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)

    samples = (_SAMPLE.fullmatch(line) for line in text.split("\n") if line and not line.startswith("#"))
    return [(s[1], {k: unescape(v) for k, v in _LABEL.findall(s[2] or "")}, float(s[3])) for s in samples]


class Daemon:
    """A running daemon. Its port, settings file and log stay the same across restarts.

    For one behind TLS or a password, set `url`, `context` and `headers`.
    """

    def __init__(self, product, args, env, settings, log_file):
        self.product, self.args, self.env, self.log_file = product, args, dict(env or {}), log_file
        self.port = free_port()
        self.url, self.context, self.headers = f"http://127.0.0.1:{self.port}", None, {}
        self.settings_file = None if settings is None else product.write_settings(settings)
        if args[0] == "run" and "--poll-interval" not in args and "interval" not in (settings or {}).get("poll", {}):
            self.env.setdefault("HEAT_WATCHDOG_POLL__INTERVAL", "500ms")
        self.process = None

    def start(self, wait=True):
        config = ["--config", self.settings_file] if self.settings_file else []
        command = self.product.command(*self.args, "--listen", f"127.0.0.1:{self.port}", *config)
        environment = self.product.environment(self.env)
        self.process = self.product.start(command, self.log_file, env=environment, cwd=self.product.folder)
        if wait:
            eventually(self._listens, "the daemon to listen", interval=0.05)
        return self

    def _listens(self):
        self._require_running()
        socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE).close()
        return True

    def _require_running(self):
        # Not an AssertionError, so that `eventually` gives up at once.
        if not self.running:
            pytest.fail(f"the daemon exited with status {self.process.returncode}:\n{self.log[-4000:]}")

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def log(self):
        return self.log_file.read_bytes().decode(errors="replace")

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self, number=SIGTERM):
        """Sends the signal, and returns the exit status."""
        self.signal(number)
        return self.process.wait(PATIENCE)

    def restart(self, number=SIGTERM):
        self.stop(number)
        return self.start()

    def write_settings(self, settings):
        self.product.write_settings(settings, self.settings_file)

    def get(self, path, headers=None, method="GET"):
        self._require_running()
        return request(self.url + path, method, headers=self.headers | (headers or {}), context=self.context)

    def series(self, name, /, **labels):
        """(labels, value) of each sample that has these labels. The prefix heat_watchdog_ may be left out."""
        return [
            (has, value)
            for metric, has, value in parse_metrics(self.get("/metrics").text)
            if metric in (name, f"heat_watchdog_{name}") and labels.items() <= has.items()
        ]

    def metric(self, name, /, **labels):
        """The sum of the samples that have these labels, or None if there is none."""
        values = [value for _, value in self.series(name, **labels)]
        return sum(values) if values else None

    def health(self):
        return self.get("/api/v1/health").json()

    def reports(self):
        return self.get("/api/v1/stacks").json()["stacks"]

    def report(self, stack_id):
        """The stack's report, or None if the daemon has none."""
        reply = self.get(f"/api/v1/stacks/{stack_id}")
        assert reply.status in (200, 404), reply
        return reply.json() if reply.status == 200 else None

    def wait_verdict(self, stack_id, *verdicts, timeout=PATIENCE):
        """Waits until the stack has one of these verdicts, and returns that report."""

        def check():
            report = self.report(stack_id)
            assert report and report["verdict"] in verdicts, report
            return report

        return eventually(check, f"the verdict {' or '.join(verdicts)}", timeout)

    def wait_polls(self, count=1, timeout=PATIENCE, **labels):
        """Waits for `count` whole polls that begin after this call; with result="ok" or "failed", for such polls."""
        target = (self.metric("polls_total", **labels) or 0) + count + 1
        eventually(lambda: (self.metric("polls_total", **labels) or 0) >= target, f"{count} polls", timeout, 0.1)


@contextlib.contextmanager
def _product(folder):
    with Product(folder) as product:
        yield product
        # Pytest shows this only for a test that failed.
        for daemon in product.daemons:
            print(f"--- the end of {daemon.log_file}\n{daemon.log[-6000:]}")


@pytest.fixture
def product(tmp_path):
    with _product(tmp_path) as product:
        yield product


@pytest.fixture(scope="module")
def module_product(tmp_path_factory):
    """For a daemon, or helper processes, that a whole file shares."""
    with _product(tmp_path_factory.mktemp("product")) as product:
        yield product


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes
