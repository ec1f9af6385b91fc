# shellcheck shell=bash
# What the light lab and the real cloud share. $run is the lab's folder, and $venv its Python environment.
export PYTHONDONTWRITEBYTECODE=1
labs=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests

fail() { echo "lab: $*" >&2; exit 1; }

free_ports() {
  python3 -c 'import socket, sys
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*[server.getsockname()[1] for server in servers])' "$1"
}

# begin NAME FOLDER: makes the lab's folder. Until the trap is lifted, an exit takes the lab down.
begin() {
  if [ -n "$2" ]; then mkdir "$2"; run=$(realpath "$2"); else run=$(mktemp -d -t "heat-lab-$1-XXXXXX"); fi
  touch "$run/setup.log"
  trap 'tail -n 30 "$run/setup.log" >&2; down' EXIT
  if [ -n "${LAB_OWNER:-}" ]; then
    # shellcheck disable=SC2016
    start owner bash -c 'while [ -d "/proc/$1" ] && [ -d "$3" ]; do sleep 2; done; [ ! -d "$3" ] || "$2" down "$3"' \
      - "$LAB_OWNER" "$labs/lab" "$run"
  fi
}

down() {
  local file
  # The owner's watcher may be the caller. It ends by itself.
  for file in "$run"/*.pid; do [ "$file" = "$run/owner.pid" ] || stop "$(basename "$file" .pid)"; done
  rm -rf "$run"
}

# write_openrc KEYSTONE_PORT HEAT_PORT STANDIN_PORT
write_openrc() {
  cat > "$run/openrc" <<END
export OS_AUTH_URL=http://127.0.0.1:$1/v3 OS_USERNAME=admin OS_PASSWORD=lab OS_PROJECT_NAME=admin
export OS_USER_DOMAIN_ID=default OS_PROJECT_DOMAIN_ID=default OS_REGION_NAME=RegionOne OS_INTERFACE=internal
export LAB_KEYSTONE=http://127.0.0.1:$1/v3 LAB_HEAT=http://127.0.0.1:$2 LAB_STANDIN=http://127.0.0.1:$3
export LAB_RUN=$run LAB_VENV=${venv:?} PATH=$venv/bin:\$PATH
END
}

load() {
  [ -f "$run/openrc" ] || fail "no lab in '$run'; source the file that 'lab up' prints, or name the folder"
  # shellcheck source=/dev/null
  . "$run/openrc"
  run=$LAB_RUN
  unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
}

start() {
  local name=$1; shift
  setsid "$@" >> "$run/$name.log" 2>&1 < /dev/null &
  echo $! > "$run/$name.pid"
}

alive() { grep -qs '^State:.[RSDT]' "/proc/$1/status"; }

stop() {
  [ -f "$run/$1.pid" ] || return 0
  local pid; pid=$(cat "$run/$1.pid")
  rm "$run/$1.pid"
  # Every process of a lab names its folder, so an id that another process has taken since is left alone.
  grep -qsF "$run" "/proc/$pid/cmdline" "/proc/$pid/environ" || return 0
  kill -9 -- "-$pid"
  # Any thread of any worker may still hold the service's port.
  while grep -qs ") [RSDT] [0-9]* $pid " /proc/[0-9]*/task/*/stat; do sleep 0.05; done
}

# await NAME COMMAND...: until the command succeeds, for as long as the service lives.
await() {
  local name=$1 deadline=$((SECONDS + 600)); shift
  until "$@" > /dev/null 2>&1; do
    if ! alive "$(cat "$run/$name.pid")" || [ $SECONDS -gt $deadline ]; then
      tail -n 30 "$run/$name.log" >&2; fail "$name did not start"
    fi
    sleep 0.25
  done
}

# start_database NAME...
# SQLite will not do: Heat's engine fails resources with "database is locked".
start_database() {
  local options=(--no-defaults --datadir="$run/db" --tmpdir="$run" --user="$(id -un)" --innodb-flush-log-at-trx-commit=0
    --innodb-log-file-size=16M --innodb-file-per-table=0 --debug-no-sync)
  local name client=(mariadb --no-defaults -S "$run/db.sock" -u root -e)
  mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db >> "$run/setup.log" 2>&1
  start db "$(PATH=$PATH:/usr/sbin command -v mariadbd)" "${options[@]}" --skip-networking --socket="$run/db.sock" \
    --max-connections=1000 --connect-timeout=600 --net-read-timeout=600 --net-write-timeout=600
  await db "${client[@]}" 'select 1'
  for name; do "${client[@]}" "create database $name charset utf8"; done
}

database_url() { echo "mysql+pymysql://root@/$1?unix_socket=$run/db.sock"; }

start_standin() { start standin python "$labs/standin.py" "$LAB_STANDIN" "$run"; }

password_login() {
  printf '%s\n' 'auth_type = password' "auth_url = $LAB_KEYSTONE" "username = $1" 'password = lab' 'user_domain_id = default'
}

configure_keystone() {
  cat > "$run/keystone.conf" <<END
[database]
connection = $(database_url keystone)
[fernet_tokens]
key_repository = $run/keys
[fernet_receipts]
key_repository = $run/keys
[credential]
key_repository = $run/credential-keys
[cache]
enabled = true
# Keystone alters what the cache hands it, so that must be a copy.
backend = dogpile.cache.memory_pickle
[identity]
password_hash_rounds = 4
[token]
expiration = 86400
END
}

bootstrap_keystone() {
  local keys manage=(keystone-manage --config-file "$run/keystone.conf")
  for keys in keys credential-keys; do
    mkdir -m 700 "$run/$keys"
    head -c 32 /dev/urandom | base64 | tr '+/' '-_' | tr -d '\n' | tee "$run/$keys/0" > "$run/$keys/1"
  done
  { "${manage[@]}" db_sync
    "${manage[@]}" bootstrap --bootstrap-password lab --bootstrap-region-id RegionOne \
      --bootstrap-public-url "$LAB_KEYSTONE" --bootstrap-internal-url "$LAB_KEYSTONE"
  } >> "$run/setup.log" 2>&1
}

# Begins heat.conf. As on a real cloud, Heat calls the internal endpoints and hands guests the public ones.
configure_heat() {
  cat > "$run/heat.conf" <<END
[DEFAULT]
auth_encryption_key = 0123456789abcdef0123456789abcdef
stack_user_domain_name = heat
stack_domain_admin = admin_heat
stack_domain_admin_password = lab
default_deployment_signal_transport = HEAT_SIGNAL
default_software_config_transport = POLL_SERVER_HEAT
server_keystone_endpoint_type = public
region_name_for_services = RegionOne
[database]
connection = $(database_url heat)
[paste_deploy]
api_paste_config = $LAB_VENV/etc/heat/api-paste.ini
[oslo_messaging_notifications]
driver = noop
[clients]
endpoint_type = internalURL
[clients_heat]
endpoint_type = publicURL
[clients_keystone]
auth_uri = $LAB_KEYSTONE
[trustee]
$(password_login admin)
END
}
