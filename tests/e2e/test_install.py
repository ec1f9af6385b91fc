"""The demo works from an installed binary, far from the checkout: nothing that it needs is left behind."""

import json
import shutil
import subprocess
import tarfile

import pytest

from harness.product import CACHE, ROOT
from harness.reports import the_blocker
from magnum_cluster import MASTER_DEPLOYMENT

pytestmark = pytest.mark.full
# One folder for both, and for later runs, so that the dependencies are built once.
TARGET = ["--target-dir", CACHE / "install-target"]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install_and_run_the_demo(product, source, *how):
    run("cargo", "install", "--debug", "--locked", "--root", product.folder, *TARGET, *how, cwd=product.folder)
    shutil.rmtree(source)
    demo = run("env", "-i", product.folder / "bin/heat-watchdog", "demo", "--format", "json", cwd="/")
    the_blocker(json.loads(demo), MASTER_DEPLOYMENT, "software_deployment")


def test_from_the_packaged_crate(product):
    run("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", product.folder, cwd=ROOT)
    [crate] = product.folder.glob("package/*.crate")
    with tarfile.open(crate) as archive:
        archive.extractall(product.folder, filter="data")
    source = product.folder / crate.stem
    install_and_run_the_demo(product, source, "--path", source)


def test_from_a_git_url(product):
    source = product.folder / "repository"
    run("git", "clone", "--quiet", ROOT, source, cwd=product.folder)
    install_and_run_the_demo(product, source, "--git", source.as_uri())
