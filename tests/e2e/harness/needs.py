"""Which scripts of tests/install.d each test needs, so that tests/run installs only those.

A need is a script's name without its number. It follows from a test's fixtures, or from `@pytest.mark.needs(NAME)`.
A test that starts a program without having its need fails, even on a machine where the program is installed.
"""

import sys
from pathlib import Path

import pytest

from harness.product import CACHE, ROOT

SCRIPTS = {script.stem.partition("-")[2]: script for script in ROOT.glob("tests/install.d/[0-9]*.sh")}
BY_FIXTURE = {
    "lab": {"lab"},
    "each_lab": {"lab"},
    "real_cloud": {"lab", "real-cloud"},
    "balancer_servers": {"balancers"},
    "magnum": {"lab", "balancers", "magnum"},
    "chromium": {"browser"},
    "rpm_file": {"packaging"},
}
# A command that mentions the path has the need.
BY_PATH = {
    ROOT / "tests/lab/lab": "lab",
    ROOT / "tests/lab/real": "real-cloud",
    ROOT / "tests/lab/magnum/start.sh": "magnum",
    CACHE / "lab-": "lab",
    CACHE / "real-": "real-cloud",
    CACHE / "monitoring": "monitoring",
    CACHE / "balancers": "balancers",
    CACHE / "packaging": "packaging",
}

# The test that is being set up or run.
_current = None


def needs_of(item):
    marked = {need for mark in item.iter_markers("needs") for need in mark.args}
    return marked.union(*(BY_FIXTURE.get(name, ()) for name in item.fixturenames))


def require(need):
    if _current and need not in needs_of(_current):
        pytest.fail(f'this test uses what tests/install.d/*-{need}.sh installs; add @pytest.mark.needs("{need}")')


def _check_command(event, arguments):
    if event == "subprocess.Popen":
        _, command, folder, _ = arguments
        for path, need in BY_PATH.items():
            if str(path) in f"{command} {folder}":
                require(need)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no service and no root")
    parser.addoption("--list-installs", metavar="FILE", help="write the install scripts that the selected tests need")


def pytest_configure(config):
    sys.addaudithook(_check_command)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if needs_of(item)])
        items[:] = [item for item in items if not needs_of(item)]
    by_file = {}
    for item in items:
        by_file.setdefault(item.path, set()).update(needs_of(item))
    # The files that need the most take the longest. Started first, they do not leave one worker running at the end.
    items.sort(key=lambda item: ("real-cloud" not in by_file[item.path], -len(by_file[item.path])))


def pytest_collection_finish(session):
    needs = set().union(*map(needs_of, session.items))
    if unknown := needs - SCRIPTS.keys():
        raise pytest.UsageError(f"no script in tests/install.d is named {', '.join(sorted(unknown))}")
    if file := session.config.getoption("--list-installs"):
        Path(file).write_text("".join(sorted(f"{SCRIPTS[need].relative_to(ROOT)}\n" for need in needs)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _current
    _current = item


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown():
    # What a whole file shared is stopped after its last test, whatever that test needs.
    global _current
    _current = None
