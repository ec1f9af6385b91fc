"""Loads the harness, and leaves out the slow tests unless asked for them."""

from pathlib import Path

import pytest

HARNESS = [f"harness.{module.stem}" for module in sorted(Path(__file__).parent.glob("harness/[a-z]*.py"))]
pytest.register_assert_rewrite(*HARNESS)
pytest_plugins = HARNESS


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
