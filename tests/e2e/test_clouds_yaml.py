"""Each form of clouds.yaml leads to the same Heat as it does with openstacksdk."""

import json
import re

import pytest

from harness.packaging import run
from harness.product import CACHE
from harness.sim import faults

pytestmark = pytest.mark.needs("lab")

LOGIN = "username: admin, password: canary-sim-password, user_domain_id: default, project_domain_id: default"
AUTH = f"{{auth_url: 'KEYSTONE/v3', project_name: admin, {LOGIN}}}"
VALUES = "regions: [{name: R1, values: {interface: internal}}, {name: R2, values: {interface: admin}}]"
# The cloud's other options, the region that is asked for, and where Heat must be found.
FORMS = {
    "interface-list": ("region_name: R1, interface: [admin, internal]", "", "R1-internal"),
    "endpoint-type": ("region-name: R2, endpoint_type: internalURL", "", "R2-internal"),
    "first-region": (VALUES, "", "R1-internal"),
    "chosen-region": (VALUES, "R2", "R2-admin"),
    "regions-win": ("regions: [R2, R1], region_name: R1", "", "R2-public"),
    "comma-list": ("region_name: 'R2,R1'", "", "R2-public"),
    "region-list": ("region_name: [R2, R1]", "", "R2-public"),
    "own-interface": ("region_name: R1, interface: public, orchestration_interface: internal", "", "R1-internal"),
    "own-region": ("region_name: R1, orchestration_region_name: R2", "", "R2-public"),
    "own-endpoint": ("orchestration_endpoint: 'HEAT/own'", "", "own"),
    "placeholder": ("region_name: R2, orchestration_endpoint_override: 'HEAT/{region_name}-own'", "", "R2-own"),
    "profile": ("profile: site", "", "R2-internal"),
    "old-profile-key": ("cloud: site, region_name: R1", "", "R1-internal"),
    "merge-list": ("<<: [*first, *second]", "", "R2-internal"),
}
SDK = """
import json, sys, openstack.config
def heat(name, region):
    cloud = openstack.config.OpenStackConfig().get_one(name, region_name=region)
    place = {"interface": cloud.get_interface("orchestration"), "region_name": cloud.get_region_name("orchestration")}
    session = cloud.get_session()
    catalog = session.auth.get_access(session).service_catalog
    return cloud.get_endpoint("orchestration") or catalog.url_for(service_type="orchestration", **place)
print(json.dumps({name: heat(name, region) for name, region in json.load(sys.stdin).items()}))
"""


def test_the_forms_read_as_with_openstacksdk(sim, product):
    def spread(body):
        [heat] = [service for service in body["token"]["catalog"] if service["type"] == "orchestration"]
        places = ["R1-public", "R1-internal", "R2-public", "R2-internal", "R2-admin"]
        heat["endpoints"] = [
            {"region_id": place[:2], "interface": place[3:], "url": f"{sim.heat.url}/{place}"} for place in places
        ]

    sim.keystone.fault(faults.rewrite(spread), calls="login")
    text = "first: &first {region_name: R2}\nsecond: &second {region_name: R1, interface: internal}\nclouds:\n"
    text += "".join(f"  {name}: {{auth: {AUTH}, {options}}}\n" for name, (options, _, _) in FORMS.items())
    (product.folder / "clouds.yaml").write_text(
        text.replace("KEYSTONE", sim.keystone.url).replace("HEAT", sim.heat.url)
    )
    (product.folder / "clouds-public.yaml").write_text("public-clouds: {site: {regions: [R2], interface: internal}}")

    def ours(name, region):
        since = len(sim.requests)
        product.run("status", "--os-cloud", name, *(["--os-region-name", region] if region else []), expect=3)
        return sim.calls(since=since, service="heat")[0].path.split("/")[1]

    regions = {name: region for name, (_, region, _) in FORMS.items()}
    expected = {name: place for name, (_, _, place) in FORMS.items()}
    python, env = CACHE / "lab-new/bin/python", {"HOME": str(product.folder)}
    theirs = run(python, "-c", SDK, stdin=json.dumps(regions), cwd=product.folder, env=env).json()
    assert {name: re.sub(".*/", "", url) for name, url in theirs.items()} == expected
    assert {name: ours(name, region) for name, region in regions.items()} == expected
