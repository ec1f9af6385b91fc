#!/bin/bash
# etcd and kube-apiserver on loopback, in the foreground: start-kube.sh PREFIX NEW_FOLDER PORT ETCD_PORT PEER_PORT
# The bearer token admin-token may do everything. The CA is NEW_FOLDER/certs/apiserver.crt.
set -eu
bin=$1/bin state=$2 port=$3 client=http://127.0.0.1:$4 peer=http://127.0.0.1:$5
mkdir "$state"
openssl genrsa -out "$state/accounts.key" 2048 2>/dev/null
echo 'admin-token,admin,1,system:masters' >"$state/tokens.csv"

etcd='' api=''
trap 'kill -KILL $api $etcd 2>/dev/null' EXIT
trap exit TERM INT

"$bin/etcd" --unsafe-no-fsync --data-dir "$state/etcd" --listen-client-urls "$client" --advertise-client-urls "$client" \
  --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" &
etcd=$!
# The API server gives up on a database that is slow to start.
until curl -fs -o /dev/null --noproxy '*' "$client/health"; do
  kill -0 "$etcd"
  sleep 0.2
done
"$bin/kube-apiserver" --etcd-servers "$client" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
  --secure-port "$port" --endpoint-reconciler-type none --cert-dir "$state/certs" \
  --token-auth-file "$state/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 192.0.2.0/24 \
  --service-account-issuer "https://127.0.0.1:$port" --service-account-key-file "$state/accounts.key" \
  --service-account-signing-key-file "$state/accounts.key" &
api=$!
wait "$api"
