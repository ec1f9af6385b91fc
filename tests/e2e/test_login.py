"""Logging in to the real Keystone in each way that the `openstack` command can, and seeing another project's stack."""

import pytest
import yaml

from cloud import unique
from harness.lab import only
from harness.product import eventually, free_port
from resources import delay


@pytest.fixture(scope="module")
def stack(module_tenant):
    stack = module_tenant.create({"pause": delay()})
    stack.wait_resource("pause")
    return stack


@pytest.fixture(scope="module")
def operator(lab):
    """An admin outside the default domain, so that no default can stand in for a domain that was not read."""
    domain = unique("domain")
    operator = lab.user(role="admin", domain_id=lab.add("domain", name=domain))
    operator.domain_name = domain
    return operator


@pytest.fixture
def sees(product, stack):
    def check(*flags, env=None, **settings):
        result = product.run("explain", stack.id, "--format", "json", *flags, env=env, settings=settings, expect=0)
        return result.json()["blockers"][0]["path"] == "pause"

    return check


def spellings(user):
    """The keys of clouds.yaml's `auth`, which are also those of [cloud] and, in capitals, of OS_*."""
    common = {"auth_url": user.cloud.keystone_url, "password": user.password}
    names = common | {"username": user.name, "project_name": user.project_name}
    return {
        "domain names": names | {"user_domain_name": user.domain_name, "project_domain_name": user.domain_name},
        "domain ids": names | {"user_domain_id": user.domain_id, "project_domain_id": user.domain_id},
        "ids": common | {"user_id": user.id, "project_id": user.project_id},
    }


def as_variables(auth):
    return {f"OS_{key.upper()}": value for key, value in auth.items()}


def write_clouds(path, **cloud):
    path.parent.mkdir(parents=True, exist_ok=True)
    other = {"auth": {"auth_url": f"http://127.0.0.1:{free_port()}/v3"}}
    path.write_text(yaml.safe_dump({"clouds": {"lab": cloud, "other": other}}))
    return path


@pytest.mark.parametrize("spelling", ["domain names", "domain ids", "ids"])
def test_a_password_from_each_source(product, sees, operator, spelling):
    auth = spellings(operator)[spelling]
    assert sees(env=as_variables(auth))
    assert sees(cloud=auth)
    write_clouds(product.folder / ".config/openstack/clouds.yaml", auth=auth, region_name="RegionOne")
    assert sees("--os-cloud", "lab")


@pytest.mark.parametrize("ending", ["", "/", "/v3", "/v3/"])
def test_the_auth_url_with_or_without_its_version(lab, sees, ending):
    assert sees(env=lab.env | {"OS_AUTH_URL": lab.keystone_url.removesuffix("/v3") + ending})


def test_secure_yaml_adds_the_password(product, sees, operator):
    auth = spellings(operator)["domain names"]
    write_clouds(product.folder / ".config/openstack/secure.yaml", auth={"password": auth.pop("password")})
    write_clouds(product.folder / ".config/openstack/clouds.yaml", auth=auth)
    assert sees(env={"OS_CLOUD": "lab"})


def test_clouds_yaml_is_found_where_it_is_said_to_be(product, sees, operator):
    file = write_clouds(product.folder / "elsewhere/site.yaml", auth=spellings(operator)["ids"])
    assert sees(env={"OS_CLOUD": "lab", "OS_CLIENT_CONFIG_FILE": file})
    assert sees(cloud={"name": "lab", "clouds_file": file})


def test_an_unknown_cloud_lists_the_known_ones(product, operator):
    write_clouds(product.folder / "clouds.yaml", auth=spellings(operator)["ids"])
    result = product.run("check", "--os-cloud", "lba", expect=3)
    assert all(name in result.output for name in ("lba", "lab", "other"))


def test_a_password_file_may_end_in_a_newline(product, sees, operator):
    auth = spellings(operator)["ids"]
    (product.folder / "password").write_text(auth.pop("password") + "\n")
    assert sees(cloud=auth | {"password_file": product.folder / "password"})


def test_an_application_credential_by_id_or_by_name(product, lab, sees, operator):
    made = operator.application_credential()
    assert sees(env=made["env"])
    # Keystone refuses a scope beside an application credential, and an openrc often leaves one behind.
    assert sees(env=made["env"] | {"OS_PROJECT_NAME": operator.project_name, "OS_PROJECT_DOMAIN_ID": "default"})
    auth = {
        "auth_url": lab.keystone_url,
        "application_credential_name": made["name"],
        "application_credential_secret": made["secret"],
        "username": operator.name,
        "user_domain_name": operator.domain_name,
    }
    write_clouds(product.folder / "clouds.yaml", auth=auth, auth_type="v3applicationcredential")
    assert sees("--os-cloud", "lab")


def test_a_credential_that_may_only_read_heat_is_enough(product, sees, operator, stack):
    made = operator.application_credential(access_rules=[{"service": "orchestration", "method": "GET", "path": "/**"}])
    assert sees(env=made["env"])
    product.run("check", env=made["env"], expect=0)
    product.run("status", env=made["env"], settings=only(stack.owner), expect=0)


def test_an_auth_type_that_is_not_supported_is_refused_by_name(product, lab):
    result = product.run("check", env=lab.env | {"OS_AUTH_TYPE": "v3oidcpassword"}, expect=3)
    assert "v3oidcpassword" in result.output


def test_no_credentials_at_all_says_how_to_give_them(product):
    assert "--os-cloud" in product.run("status", expect=3).stderr


def test_a_wrong_password_is_named_and_not_shown(product, lab):
    result = product.run("status", env=lab.env | {"OS_PASSWORD": "canary-wrong"}, expect=3)
    assert "refused the login" in result.stderr
    assert "canary" not in result.output


@pytest.mark.parametrize(("variable", "value"), [("OS_REGION_NAME", "Atlantis"), ("OS_INTERFACE", "admin")])
def test_a_region_or_interface_that_the_catalog_lacks_is_named(product, lab, variable, value):
    assert value in product.run("check", env=lab.env | {variable: value}, expect=3).output


@pytest.mark.parametrize("interface", ["internal", "internalURL", "public"])
def test_each_interface(lab, sees, interface):
    assert sees(env=lab.env | {"OS_INTERFACE": interface})


def test_an_endpoint_override_wins_over_the_catalog(product, lab, sees):
    project = lab.admin.project_id
    no_endpoints = lab.env | {"OS_INTERFACE": "admin"}
    assert sees(env=no_endpoints, cloud={"endpoints": {"orchestration": f"{lab.heat_url}/v1/{project}"}})
    dead = f"127.0.0.1:{free_port()}"
    settings = {"cloud": {"endpoints": {"orchestration": f"http://{dead}/v1/{project}"}}}
    assert dead in product.run("check", env=lab.env, settings=settings, expect=3).output


def test_a_private_authority_must_be_named(product, lab, sees, lab_authority):
    env = lab.env | {"OS_AUTH_URL": lab_authority.front(lab.keystone_url) + "/v3"}
    heat = {"endpoints": {"orchestration": f"{lab_authority.front(lab.heat_url)}/v1/{lab.admin.project_id}"}}
    assert "certificate" in product.run("check", env=env, expect=3).output
    assert sees(env=env | {"OS_CACERT": lab_authority.file}, cloud=heat)
    assert sees(env=env, cloud=heat | {"insecure": True})


def test_a_client_certificate(product, lab, sees, lab_authority):
    certificate, key = lab_authority.issue("watchdog")
    url = lab_authority.front(lab.keystone_url, ask_client=True)
    env = lab.env | {"OS_AUTH_URL": url + "/v3", "OS_CACERT": lab_authority.file}
    product.run("check", env=env, expect=3)
    assert sees(env=env | {"OS_CERT": certificate, "OS_KEY": key})


@pytest.mark.parametrize("command", ["check", "status"])
def test_a_credential_that_sees_one_empty_project_is_not_all_clear(product, each_lab, command):
    result = product.run(command, env=each_lab.user(role="reader").env, expect=3)
    assert "admin" in result.output and "single_project" in result.output


def test_a_narrow_credential_is_enough_once_one_project_is_meant(product, stack):
    product.run("status", env=stack.owner.env, expect=3)
    settings = {"cloud": {"single_project": True}}
    product.run("check", env=stack.owner.env, settings=settings, expect=0)
    result = product.run("status", "--format", "json", env=stack.owner.env, settings=settings, expect=0)
    assert [report["stack"]["id"] for report in result.json()["stacks"]] == [stack.id]


def test_the_daemon_says_everywhere_that_its_credential_is_narrow(product, lab):
    daemon = product.daemon(env=lab.user(role="reader").env)
    eventually(lambda: daemon.metric("blind", reason="rights") == 1, "blindness")
    eventually(lambda: daemon.metric("all_projects_visible") == 0, "the metric")
    eventually(lambda: "single_project" in daemon.log, "the log line")
    assert daemon.get("/-/ready").status == 503
    assert daemon.get("/-/healthy").status == 200


def test_check_passes_for_an_admin(product, each_lab):
    assert "RegionOne" in product.run("check", env=each_lab.env, expect=0).stdout
    assert product.run("check", "--format", "json", env=each_lab.env, expect=0).json()["schema"] == 1
