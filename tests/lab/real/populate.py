"""Fills a new real cloud: python -m real.populate keystone|services LAB_FOLDER."""

import sys

from cloud import call
from populate import fill_keystone
from real.cloud import RealCloud
from standin_objects import FLAVOR, IMAGE, PUBLIC_NETWORK, PUBLIC_SUBNET


def keystone(cloud):
    fill_keystone(cloud)
    # Heat 16 asks for Keystone's admin endpoint.
    [identity] = cloud.keystone("GET", "/services?type=identity")["services"]
    cloud.add("endpoint", service_id=identity["id"], url=cloud.keystone_url, interface="admin", region_id="RegionOne")
    # Without the service role Neutron refuses Nova, and showing a server fails.
    user = cloud.user("service", "admin", "lab")
    cloud.keystone("PUT", f"/projects/{user.project_id}/users/{user.id}/roles/{cloud.role_id('service')}")


def services(cloud):
    admin, images = cloud.admin, f"{cloud.own_endpoints['image']}/v2/images"
    admin.nova("POST", "/flavors", {"flavor": {key: FLAVOR[key] for key in ("id", "name", "ram", "vcpus", "disk")}})
    image = {"id": IMAGE["id"], "name": IMAGE["name"], "disk_format": "raw", "container_format": "bare"}
    admin.call("POST", images, image | {"visibility": "public"})
    headers = {"X-Auth-Token": admin.token, "Content-Type": "application/octet-stream"}
    call("PUT", f"{images}/{IMAGE['id']}/file", bytes(4096), headers)
    admin.add("subnet", network_id=admin.add("network", **PUBLIC_NETWORK), **PUBLIC_SUBNET)
    for name in ("demo", "acme"):
        cloud.log_in(name).add_key_pair()


{"keystone": keystone, "services": services}[sys.argv[1]](RealCloud(sys.argv[2]))
