#!/usr/bin/env bash
# Magnum's API and conductor beside a running lab, in the foreground: start.sh LAB_FOLDER PORT KUBECONFIG
# The lab's catalog must name it as container-infra, and the kubeconfig's API server must have the CRDs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/lab/common.sh
. "$here/../common.sh"
run=$1 port=$2 kubeconfig=$3 venv=$cache/magnum-22
load

admin="$(password_login admin)
project_name = admin
project_domain_id = default"
cat > "$run/magnum.conf" <<END
[DEFAULT]
transport_url = fake://
host = lab
periodic_interval_max = 1
[database]
connection = $(database_url magnum)
[api]
api_paste_config = $venv/etc/magnum/api-paste.ini
[oslo_messaging_notifications]
driver = noop
[certificates]
cert_manager_type = x509keypair
[cluster]
# The default is a public service.
etcd_discovery_service_endpoint_format = $LAB_STANDIN/discovery?size=%(size)d
temp_cache_dir = $run/magnum-certificates
[cinder_client]
region_name = RegionOne
[trust]
trustee_domain_name = heat
trustee_domain_admin_name = admin_heat
trustee_domain_admin_password = lab
[capi_helm]
# The default is a public repository.
helm_chart_repo =
helm_chart_name = $here/chart
[keystone_auth]
$admin
[keystone_authtoken]
www_authenticate_uri = $LAB_KEYSTONE
interface = internal
service_type = container-infra
$admin
END
mariadb --no-defaults -S "$run/db.sock" -u root -e 'create database magnum charset utf8'
# A bare environment, so that no client can find another cluster or cloud.
bare=(env -i HOME="$run" PYTHONWARNINGS=ignore PYTHONPYCACHEPREFIX="$venv/bytecode" PYTHONPATH="$labs"
  PATH="$cache/magnum-helm/bin:/usr/bin:/bin" KUBECONFIG="$kubeconfig")
"${bare[@]}" "$venv/bin/magnum-db-manage" --config-file "$run/magnum.conf" upgrade
exec "${bare[@]}" "$venv/bin/python" "$here/serve_magnum.py" "$port" "$run"
