#!/bin/sh
# What a reboot would break besides the GPUs' jobs: every process's time on the CPU, twice and `pause` seconds apart;
# containers; whoever blocks a shutdown; and a build of TensorFlow. Also the notice of an update that waits.
: "${pause?}"
. lib/inhibitors.sh
. lib/locks.sh
sample() {
    read -r uptime _ </proc/uptime
    printf 'sample\t%s\n' "$uptime"
    cat /proc/[0-9]*/stat
}
sample
sleep "$pause" &
printf 'reader\t%s\n' $$ "${worker:-$$}"
[ -r /proc/1/environ ] || echo limited
[ ! -e "$DL_NOTICE" ] || echo notice
if is_locked "$DL_BUILD_LOCK"; then echo building; fi
inhibitors | while IFS= read -r line; do printf 'inhibitor\t%s\n' "$line"; done
# A process may end meanwhile, so only its last line shows that grep got through.
contained=$(grep -saHE 'docker|libpod|containerd|lxc|^Pid:' /proc/[0-9]*/cgroup /proc/self/status)
case $contained in */proc/self/status:Pid:*) printf '%s\n' "$contained" ;; *) failed 'grep did not get through /proc' ;; esac
within 5 stat --printf 'user\t%n\t%U\n' /proc/[0-9]*/.
wait $! || failed 'sleep did not wait'
sample
