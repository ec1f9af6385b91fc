"""An ML2 mechanism driver with no dataplane: every port binds, and one in use is ACTIVE unless it is switched off."""

from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api


class BindAll(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        context.set_binding(context.segments_to_bind[0]["id"], "other", {"port_filter": True}, status="ACTIVE")

    def update_port_postcommit(self, context):
        """Reports the port's status, as an agent would."""
        port = context.current
        is_in_use = context.vif_type == "other" or port["device_owner"].startswith("network:router")
        status = "ACTIVE" if port["admin_state_up"] else "DOWN"
        if is_in_use and port["status"] != status:
            directory.get_plugin().update_port_status(context.plugin_context.elevated(), port["id"], status)

    create_port_postcommit = update_port_postcommit
