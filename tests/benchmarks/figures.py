"""How figures are read off a process, and how they are judged."""

import ctypes
import re
import time
from dataclasses import dataclass
from pathlib import Path

from harness.product import eventually

# Seconds; a debug build on busy cores needs them.
PATIENCE = 1800
# The default intervals, to keep in proportion when polls are made quicker.
POLLS_PER_EVIDENCE = 4


@dataclass
class Row:
    """Lower is better, except for a score. With no `must`, the figure only informs."""

    measure: str
    value: float
    unit: str = ""
    must: float | None = None
    aim: float | None = None
    detail: str = ""
    is_score: bool = False

    def _reaches(self, target):
        return self.value >= target if self.is_score else self.value <= target

    @property
    def missed(self):
        return self.must is not None and not self._reaches(self.must)

    @property
    def shown(self):
        return self._amount(self.value) + (f" ({self.detail})" if self.detail else "")

    def _amount(self, number):
        return "" if number is None else f"{number:{'.3g' if number < 100 else ',.0f'}} {self.unit}".strip()

    def cells(self):
        reached = "aim reached" if self.aim is not None and self._reaches(self.aim) else "ok"
        result = "" if self.must is None else "MISSED" if self.missed else reached
        return self.measure, self._amount(self.must), self._amount(self.aim), self.shown, result


def cpu_seconds(pid):
    """Of all its threads, ended ones too. /proc counts only in hundredths."""
    clock = ctypes.c_int()
    if code := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(code, f"cannot read the CPU time of process {pid}")
    return time.clock_gettime(clock.value)


def mebibytes(pid, field="VmRSS"):
    """VmHWM gives the peak."""
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def quickened(seconds, **poll):
    """Settings under which a poll every `seconds` does the work of one at the default interval."""
    return {
        "poll": {"interval": f"{seconds * 1000:.0f}ms", "request_timeout": "5m"} | poll,
        "evidence": {"interval": f"{seconds * POLLS_PER_EVIDENCE * 1000:.0f}ms"},
    }


def wait_polls(daemon, count, interval=0.1):
    """Until `count` more polls have ended, and returns their number. A scrape would cost the daemon far more."""
    first = daemon.health()["polls"]

    def ended():
        health = daemon.health()
        if health["blind"]:
            raise SystemExit(f"the daemon is blind: {health['blind']}")
        return health["polls"] >= first + count and health["polls"] - first

    return eventually(ended, f"{count} polls", PATIENCE, interval)


def require_stalled(daemon, count):
    """A figure counts only if the daemon did the whole job."""
    eventually(lambda: daemon.metric("stacks", verdict="stalled") == count, f"{count} stalled stacks", PATIENCE, 1)
