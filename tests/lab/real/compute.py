"""nova-compute with the fake driver, steered by tests through files in $LAB_RUN.

A server's console is consoles/ID. While held/NAME exists, a server of that name does not finish building, starting or
rebooting. One whose metadata has lab_status=ERROR fails to build.
"""

from nova.cmd import compute  # isort: skip. It chooses the threading backend, so it comes first.

import os
import time
from pathlib import Path

from nova import exception
from nova.virt.fake import FakeDriver

FOLDER = Path(os.environ["LAB_RUN"])


def console(self, context, instance):
    file = FOLDER / "consoles" / instance.uuid
    return file.read_bytes() if file.exists() else b""


def steered(step):
    def run(self, context, instance, *args, **options):
        while (FOLDER / "held" / instance.display_name).exists():
            time.sleep(0.1)
        if instance.metadata.get("lab_status") == "ERROR":
            raise exception.BuildAbortException(instance_uuid=instance.uuid, reason="the lab was asked to")
        return step(self, context, instance, *args, **options)

    return run


FakeDriver.get_console_output = console
for name in ("spawn", "power_on", "reboot"):
    setattr(FakeDriver, name, steered(getattr(FakeDriver, name)))
compute.main()
