"""Fills a new lab's Keystone with the catalog, Heat's domain and two tenants: populate.py LAB_FOLDER."""

import sys

from cloud import Cloud


def fill_keystone(cloud):
    for kind, url in cloud.own_endpoints.items():
        if kind != "identity":
            service = cloud.add("service", name=kind, type=kind)
            for interface in ("public", "internal"):
                cloud.add("endpoint", service_id=service, url=url, interface=interface, region_id="RegionOne")

    cloud.add("role", name="heat_stack_user")
    domain = cloud.add("domain", name="heat")
    user = cloud.add("user", name="admin_heat", domain_id=domain, password="lab")
    cloud.keystone("PUT", f"/domains/{domain}/users/{user}/roles/{cloud.role_id('admin')}")

    for name in ("demo", "acme"):
        cloud.user(name, password="lab")


if __name__ == "__main__":
    fill_keystone(Cloud(sys.argv[1]))
