#!/bin/sh
# What a reboot would break besides the GPUs' jobs: every process's time on the CPU, twice and `pause` seconds apart;
# scripts, terminals, desktops and queues; containers; whoever blocks a shutdown; and a build of TensorFlow. Also the
# notice of an update that waits.
: "${pause?}"
. lib/inhibitors.sh
. lib/locks.sh
. lib/process-stats.sh
. lib/separately.sh
sample() {
    read -r uptime _ </proc/uptime
    printf 'sample\t%s\n' "$uptime"
    process_stats /proc/[0-9]*/stat
}
commands() { for pid; do shift; set -- "$@" "/proc/$pid/cmdline"; done; grep -saHzoE -m 6 '^.{1,300}' "$@" | tr '\0\n' '\n '; }
sample
# A shell that waits for its own `sleep` looks like a sweep to another reader, and `timeout` does not.
timeout 60 sleep "$pause" &
printf 'reader\t%s\n' $$ "${worker:-$$}"
must date '+now%t%s'
[ ! -e "$DL_NOTICE" ] || must sed 's/^/notice\t/' "$DL_NOTICE"
if is_locked "$DL_BUILD_LOCK"; then echo building; fi
inhibitors | while IFS= read -r line; do printf 'inhibitor\t%s\n' "$line"; done
# A process may end meanwhile, so only its last line shows that grep got through.
contained=$(grep -saHE 'docker|libpod|containerd|lxc|^0::|name=systemd|^Pid:' /proc/[0-9]*/cgroup /proc/self/status)
case $contained in */proc/self/status:Pid:*) printf '%s\n' "$contained" ;; *) failed 'grep did not get through /proc' ;; esac
within 5 stat --printf 'user\t%n\t%U\n' /proc/[0-9]*/.
interpreters=$(grep -salE '^([a-z]{0,3}sh|python.*|perl|ruby|node|julia|parallel|xargs|.*[.](sh|py|pl)|wandb|snakemake)$' /proc/[0-9]*/comm)
# A script that is started by its own name has that name, and one of these as its program.
scripts=$(find /proc/[0-9]*/exe -maxdepth 0 \( -lname '*/bin/*sh' -o -lname '*/python[0-9]*' -o -lname '*/perl' \))
# shellcheck disable=SC2046 # a list of numbers
separately commands $(printf '%s\n' "$interpreters" "$scripts" | cut -d / -f 3 | sort -u)
stat --printf 'terminal\t%n\t%t %T %X %Y\n' /dev/pts/[0-9]* /dev/tty[1-9]* /dev/ttyS[0-9]*
for job in /var/spool/cron/atjobs/*; do [ ! -f "$job" ] || stat --printf 'at\t%n\t%U\n' "$job"; done
# logind is running if it has such a session, so this question does not start it.
for session in $(search -lE '^TYPE=(x11|wayland|mir)$' /run/systemd/sessions/*[0-9]); do
    grep -qx CLASS=user "$session" || continue
    said=$(timeout 10 loginctl show-session "${session##*/}" -p Name -p State -p IdleHint -p IdleSinceHint) ||
        [ ! -e "$session" ] || failed 'loginctl did not answer'
    printf 'desktop\t%s\n' "$(printf %s "$said" | tr '\n' ' ')"
done
wait $! || failed 'sleep did not wait'
sample
