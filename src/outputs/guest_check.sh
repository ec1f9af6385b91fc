#!/bin/sh
# Tests this guest's way back to Heat. It changes nothing, and holds no secret.
# Paste it into the guest. Or, on a network node, save it and run
#   ip netns exec qrouter-ID sh FILE router
# There, names are looked up and certificates trusted as on that node.
(
first=
ok() { printf 'ok    %s\n' "$1"; }
bad() { printf 'FAIL  %s\n' "$1"; first=${first:-$1}; }

# Nothing on the guest's own link answered for this address.
is_unanswered() {
  while read -r known _ flags _; do
    [ "$known" = "$1" ] && [ "$flags" = 0x0 ] && return 0
  done </proc/net/arp
  return 1
}

address() {
  said=$(LC_ALL=C curl -qgsSv --connect-timeout 8 --max-time 15 \
    -o /dev/null -w '\nstatus %{http_code}' --url "$1/" 2>&1 </dev/null)
  code=$?
  ip=${said##*Trying }
  ip=${ip%%[!0-9.]*}
  case $code:$said in
    127:*) bad "curl: it is not installed, so $1 was not tested" ;;
    5:*) bad "name: the proxy's name does not resolve" ;;
    6:*) bad "name: the host of $1 does not resolve" ;;
    35:* | 51:* | 60:* | 77:*) bad "certificate: $1 is not trusted here" ;;
    0:*"status 5"??) bad "service: $1 answers with status ${said##* }" ;;
    0:*) ok "name, route, connection and any certificate of $1" ;;
    *"Connected to"* | *"Established"*) bad "service: $1 connects, but does not answer" ;;
    *refused*) bad "connection: $1 refuses it" ;;
    *)
      if is_unanswered "$ip"; then
        bad "route: $1 lies inside this guest's own subnet, where nothing has its address"
      elif [ "$code" = 28 ]; then
        bad "connection: $1 never answers; something drops the packets"
      else
        bad "route: there is none to $1"
      fi
      ;;
  esac
}

agent() {
  runs='' script=''
  for process in /proc/[0-9]*; do
    name='' words=''
    { read -r name <"$process/comm"; read -r words <"$process/cmdline"; } 2>/dev/null
    case $name:$words in
      os-collect-conf*:* | python*:*os-collect-config*) runs=yes ;;
      *:*/heat-config-script/????????-????-????-????-????????????)
        script=${words##*/}
        ;;
    esac
  done
  if [ -z "$runs" ]; then
    bad "agent: os-collect-config is not running"
  elif [ -n "$script" ]; then
    ok "the agent runs"
    bad "script: the agent is still in config $script; see /var/log/heat-config/"
  else
    ok "the agent runs, and is in no script"
  fi
}

needs_agent=yes
address https://heat.example.com
if [ "$needs_agent" = yes ] && [ "${1:-}" != router ]; then agent; fi
printf 'RESULT: %s\n' "${first:-nothing fails from here}"
[ -z "$first" ]
)
