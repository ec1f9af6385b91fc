# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_heat_watchdog_global_optspecs
    string join \n config= os-cloud= os-region-name= h/help V/version
end

function __fish_heat_watchdog_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_heat_watchdog_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_heat_watchdog_using_subcommand
    set -l cmd (__fish_heat_watchdog_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -s h -l help -d 'Print help'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -s V -l version -d 'Print version'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "run" -d 'Watch Heat, serve metrics and the status page, and send alerts'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "status" -d 'List every running stack, worst first'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "explain" -d 'Say what one stack waits for, or waited for, and why'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "wait" -d 'Follow one stack or cluster to its end, and explain how it ended'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "preflight" -d 'Say whether a guest would get back to Heat, before there is one'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "check" -d 'Test the settings, the login, the rights and each optional source'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "balancers" -d 'Find control-plane nodes that are in no load balancer, and stuck machines'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "history" -d 'List past incidents'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "allowances" -d 'Suggest allowances from the usual times, as a file for conf.d'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "demo" -d 'Show a recorded case, with no cloud needed'
complete -c heat-watchdog -n "__fish_heat_watchdog_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l listen -d 'Address for /metrics, the API and the page [default: 127.0.0.1:18004]' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l poll-interval -d 'Time between polls [default: 30s]' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l state-dir -d 'Where to keep the history and the usual times' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l alertmanager -d 'Post alerts to this Alertmanager; repeat for each peer' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand run" -s h -l help -d 'Print help'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l project -d 'Only this project\'s: its whole name, its id, or a pattern with * and ?; repeat for more' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l name -d 'Only those whose name starts so, or matches this pattern; repeat for more' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l save -d 'Also write a recording, which holds no secret' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l from -d 'Explain a recording, offline' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l state-dir -d 'Where the daemon keeps its history and the usual times' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l guest-check -d 'Print a shell script that tests the way back to Heat from inside the guest'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -l for-tenant -d 'Leave out hosts, engines, other projects and commands that only an admin may run'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand explain" -s h -l help -d 'Print help'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l fail-on -d 'Give up as soon as it has this verdict, or a worse one' -r -f -a "stalled\t''
at_risk\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l timeout -d 'Give up after this long, such as 20m' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l poll-interval -d 'Time between polls [default: 30s]' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand wait" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l resolver -d 'A DNS server that the guest would use; repeat for each' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l cidr -d 'The range of the guest\'s own subnet' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l subnet -d 'A Neutron subnet\'s name or id' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l template -d 'A Magnum cluster template\'s name or id [default: every public template]' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand preflight" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l alertmanager -d 'Test this Alertmanager in place of the configured ones; repeat for each peer' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -l send-test-alert -d 'Send a test alert to each Alertmanager, to try the route to a phone'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand check" -s h -l help -d 'Print help'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l kubeconfig -d 'Read this Cluster API management cluster' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l context -d 'Use this context of the kubeconfig, and not its current one' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l save -d 'Also write what was read to this file' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l from -d 'Compare a file that --save wrote, and contact nothing' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -l heat -d 'Compare finished Heat stacks with Octavia [default: unless Kubernetes is read]'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand balancers" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l stack -d 'Only this stack or cluster: its id, its Magnum cluster\'s UUID, or a pattern of its name' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l project -d 'Only this project, by name or id' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l outcome -d 'Only incidents that ended this way' -r -f -a "open\t'Still stuck'
recovered\t'Moving again'
completed\t''
failed\t''
timed_out\t''
superseded\t'An update or a delete replaced the action'
gone\t'It ended unseen'
abandoned\t''
excluded\t'The settings no longer watch it, and it may still be stuck'"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l cause -d 'Only incidents with this cause, such as callback_unresolvable' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l since -d 'Only incidents noticed within this time, such as 7d' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l limit -d 'At most this many, newest first' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l state-dir -d 'Where the daemon keeps its history' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -l summary -d 'Print totals by outcome, cause and project, and the warning that was given'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -l state-dir -d 'Where the daemon keeps the usual times' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand allowances" -s h -l help -d 'Print help'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l listen -d 'Address to serve on [default: 127.0.0.1:18004]' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''"
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l config -d 'Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]' -r -F
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l os-cloud -d 'Log in with this entry of clouds.yaml' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l os-region-name -d 'Read this region of the cloud' -r
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -l serve -d 'Also serve the page, the API and /metrics, with several recorded stacks'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand demo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "run" -d 'Watch Heat, serve metrics and the status page, and send alerts'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "status" -d 'List every running stack, worst first'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "explain" -d 'Say what one stack waits for, or waited for, and why'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "wait" -d 'Follow one stack or cluster to its end, and explain how it ended'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "preflight" -d 'Say whether a guest would get back to Heat, before there is one'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "check" -d 'Test the settings, the login, the rights and each optional source'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "balancers" -d 'Find control-plane nodes that are in no load balancer, and stuck machines'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "history" -d 'List past incidents'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "allowances" -d 'Suggest allowances from the usual times, as a file for conf.d'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "demo" -d 'Show a recorded case, with no cloud needed'
complete -c heat-watchdog -n "__fish_heat_watchdog_using_subcommand help; and not __fish_seen_subcommand_from run status explain wait preflight check balancers history allowances demo help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
