"""What the RPM holds and needs, without installing it."""

import re
import shutil
import tomllib

from harness.packaging import INSTALLED, run
from harness.product import ROOT
from harness.sim_fixtures import LEAF, stalled_stack

BINARY = "usr/bin/heat-watchdog"


def query(rpm_file, *options):
    return run("rpm", "-qp", *options, rpm_file).stdout


def test_it_holds_what_an_operator_needs(rpm_payload):
    for path in [
        "usr/lib/systemd/system/heat-watchdog.service",
        "usr/lib/sysusers.d/heat-watchdog.conf",
        "usr/share/man/man8/heat-watchdog.8.gz",
        "usr/share/man/man5/heat-watchdog*.5.gz",
        "usr/share/bash-completion/completions/heat-watchdog",
        "usr/share/zsh/site-functions/_heat-watchdog",
        "usr/share/fish/vendor_completions.d/heat-watchdog.fish",
        "usr/share/licenses/heat-watchdog/LICENSE",
        "usr/share/doc/heat-watchdog/runbooks/HeatStackStalled.md",
    ]:
        assert any(rpm_payload.glob(path)), path
    for folder, installed in [("etc", "usr/share/heat-watchdog"), ("docs", "usr/share/doc/heat-watchdog/docs")]:
        sources = [path.relative_to(ROOT / folder) for path in (ROOT / folder).rglob("*") if path.is_file()]
        assert sources and [path for path in sources if not (rpm_payload / installed / path).is_file()] == []


def test_the_installed_pages_find_their_examples(rpm_payload):
    docs = rpm_payload / "usr/share/doc/heat-watchdog/docs"
    pages = "".join((docs / page).read_text() for page in ("install.md", "listener.md", "containers.md"))
    links = re.findall(r"\]\(([^)#]+)", pages)
    assert links and [link for link in links if not (docs / link).exists()] == []


def test_settings_are_for_root_and_the_service_and_all_else_is_roots(rpm_file):
    rows = query(rpm_file, "--qf", "[%{FILENAMES} %{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME}\n]").splitlines()
    assert [row for row in rows if row.startswith("/etc")] == [
        "/etc/heat-watchdog drwxr-x--- root:heat-watchdog",
        "/etc/heat-watchdog/conf.d drwxr-x--- root:heat-watchdog",
        "/etc/heat-watchdog/heat-watchdog.toml -rw-r----- root:heat-watchdog",
    ]
    usual = (" -rw-r--r-- root:root", "rwxr-xr-x root:root", " lrwxrwxrwx root:root")
    assert [row for row in rows if not row.startswith("/etc") and not row.endswith(usual)] == []


def test_no_scriptlet_holds_a_macro(rpm_file):
    scripts = query(rpm_file, "--scripts")
    assert scripts.count(" scriptlet ") == 4 and "%" not in scripts, scripts


def test_it_needs_nothing_newer_than_el9_has(rpm_file):
    needs = query(rpm_file, "--requires")

    def newest(family):
        return max(tuple(map(int, version.split("."))) for version in re.findall(rf"\({family}_([\d.]+)\)", needs))

    assert newest("GLIBC") <= (2, 34)
    assert newest("OPENSSL") == (3, 0, 0)
    libraries = set(re.findall(r"^(lib\w+\.so\.\d+)", needs, re.M))
    assert libraries <= {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libssl.so.3", "libcrypto.so.3"}
    assert "GLIBC_ABI" not in needs


def test_it_works_under_the_loader_of_glibc_2_34(rpm_payload, sim, tmp_path):
    [glibc] = (INSTALLED / "el9").glob("*-conda-linux-gnu/sysroot/lib64")
    [loader] = glibc.glob("ld-linux-*")
    assert "version 2.34" in run(loader, "--version").stdout
    # Debian's libgcc_s needs a later glibc; its OpenSSL does not.
    shutil.copy(INSTALLED / "el9/lib/libgcc_s.so.1", tmp_path)
    for library in re.findall(r"=> (\S+/lib(?:ssl|crypto)\.so\.3)", run("ldd", rpm_payload / BINARY).stdout):
        shutil.copy(library, tmp_path)
    command = [loader, "--inhibit-cache", "--library-path", f"{glibc}:{tmp_path}"]
    assert f"{glibc}/libc.so.6" in run(*command, "--list", rpm_payload / BINARY).stdout
    stack = stalled_stack(sim)
    env = sim.env() | {"LD_BIND_NOW": "1"}
    report = run(*command, rpm_payload / BINARY, "explain", stack.id, "--format", "json", env=env).json()
    assert (report["verdict"], report["blockers"][0]["path"]) == ("stalled", LEAF)


def test_rpmlint_has_no_complaint(rpm_file):
    result = run("rpmlint", "--strict", "--config", ROOT / "packaging/rpmlint.toml", rpm_file)
    assert "1 packages" in result.stdout and " 0 errors, 0 warnings" in result.stdout, result.output


def test_the_bundled_crates_licences_are_named_and_included(rpm_file, rpm_payload):
    allowed = tomllib.loads((ROOT / "deny.toml").read_text())["licenses"]["allow"]
    assert query(rpm_file, "--qf", "%{LICENSE}").split(" AND ") == allowed
    text = (rpm_payload / "usr/share/licenses/heat-watchdog/LICENSE.dependencies").read_text()
    for crate in ("tokio", "openstack", "subtle"):
        assert re.search(rf"^{crate} v\d", text, re.M) and re.search(rf"^==== {crate}-\d\S*/LICENSE", text, re.M)
    assert "Permission is hereby granted" in text and "Redistribution and use in source" in text


def test_the_sandbox_scores_two_or_lower(rpm_payload):
    unit = rpm_payload / "usr/lib/systemd/system/heat-watchdog.service"
    result = run("systemd-analyze", "security", "--offline=true", unit)
    score = re.search(r"Overall exposure level for \S+ (\d+\.\d)", result.stdout)[1]
    assert float(score) <= 2.0
    assert f"scores it {score}." in (ROOT / "docs/install.md").read_text()
