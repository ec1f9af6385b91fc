# shellcheck shell=bash
# Writes the settings of the real cloud's services into $run. The lab's openrc is loaded by now.
: "${run:?}"
login="$(password_login service)
project_name = service
project_domain_id = default
region_name = RegionOne"

# common DATABASE SERVICE_TYPE. Without service_type, a credential with access rules gets 401.
common() {
  cat <<END
[DEFAULT]
transport_url = rabbit://guest:guest@127.0.0.1:$LAB_AMQP/
state_path = $run/state
my_ip = 127.0.0.1
[database]
connection = $(database_url "$1")
[oslo_concurrency]
lock_path = $run/state
[oslo_messaging_notifications]
driver = noop
[keystone_authtoken]
www_authenticate_uri = $LAB_KEYSTONE
interface = internal
service_type = $2
service_token_roles_required = true
$login
END
}

configure_keystone
cat > "$run/placement.conf" <<END
$(common placement placement)
[placement_database]
connection = $(database_url placement)
END
cat > "$run/glance-api.conf" <<END
$(common glance image)
[DEFAULT]
enabled_backends = files:file
enabled_import_methods = []
[glance_store]
default_backend = files
[files]
filesystem_store_datadir = $run/state/images
[os_glance_staging_store]
filesystem_store_datadir = $run/state/staging
[os_glance_tasks_store]
filesystem_store_datadir = $run/state/tasks
[paste_deploy]
flavor = keystone
config_file = $LAB_VENV/etc/glance/glance-api-paste.ini
END
cat > "$run/neutron.conf" <<END
$(common neutron network)
[DEFAULT]
core_plugin = ml2
service_plugins = router
api_paste_config = $LAB_VENV/etc/neutron/api-paste.ini
dhcp_agent_notification = false
network_auto_schedule = false
router_auto_schedule = false
[quotas]
quota_driver = neutron.db.quota.driver_null.DbQuotaDriverNull
[ml2]
type_drivers = flat,vlan,vxlan
tenant_network_types = vxlan
project_network_types = vxlan
mechanism_drivers = lab
extension_drivers = port_security
[ml2_type_vxlan]
vni_ranges = 1:500
[ml2_type_vlan]
network_vlan_ranges = physnet
[nova]
endpoint_type = internal
$login
END
cat > "$run/nova.conf" <<END
$(common nova compute)
[DEFAULT]
host = compute-0
# The fake driver forgets its guests when it restarts.
sync_power_state_interval = -1
compute_driver = fake.FakeDriverWithoutFakeNodes
[api_database]
connection = $(database_url nova_api)
[wsgi]
api_paste_config = $LAB_VENV/etc/nova/api-paste.ini
[conductor]
workers = 1
[scheduler]
workers = 1
[quota]
driver = nova.quota.NoopQuotaDriver
[vnc]
enabled = false
[placement]
$login
[neutron]
$login
[service_user]
send_service_user_token = true
$login
END
configure_heat
cat >> "$run/heat.conf" <<END
$(common heat orchestration)
[DEFAULT]
num_engine_workers = 1
# Only at this level does the engine say that it has started.
default_log_levels = heat.engine.service=DEBUG,sqlalchemy=WARN,stevedore=WARN,keystonemiddleware=WARN,keystoneauth=WARN
[ec2authtoken]
# With /v3 here, heat-api-cfn would post to /v3/v3/ec2tokens.
endpoint_override = ${LAB_KEYSTONE%/v3}
$login
END
cp "$run/heat.conf" "$run/heat16/"
cat >> "$run/heat16/heat.conf" <<END
[database]
connection = $(database_url heat16)
[paste_deploy]
api_paste_config = ${heat16:?}/etc/heat/api-paste.ini
END
ln -s ../requests.jsonl "$run/heat16/"
cat > "$run/rabbitmq.conf" <<END
listeners.tcp.1 = 127.0.0.1:$LAB_AMQP
distribution.listener.interface = 127.0.0.1
END
echo '[].' > "$run/rabbitmq-plugins"
