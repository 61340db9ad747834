#!/bin/sh
# Run each read, given as a name and a script, and send all of their output through one encoder: starting processes is
# most of what a read costs. It travels as base64, since pyinfra cuts output at the first byte that is not UTF-8, and in
# short lines, since paramiko's time to read a line grows with the square of its length.
# A read is followed by its outcome, so one that has none was still running when the time was up.
: "${marker?}" "${byte_limit?}" "${time_limit?}" "${may_remember?}"
. lib/reading.sh
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
run_reads() {
    while [ $# != 0 ]; do
        read -r clock _ </proc/uptime
        echo "${marker}start $1 $clock"
        if errors=$(exec 3>&1 2>&1 >&4 4>&-; eval "$2
exit 0"); then
            case $errors in *"$FAILED"*) outcome=failed ;; *) outcome=answered errors='' ;; esac
        else
            outcome=failed
        fi
        printf '%s%s\n%s' "$marker" $outcome "$errors"
        shift 2
    done 4>&1
}
printf '\n%s\n' "$marker"
{
    within "$time_limit" run_reads "$@"
    ending=$?
    read -r clock _ </proc/uptime
    echo "${marker}end $ending $clock"
} </dev/null | head -c "$byte_limit" | base64 -w 4096
echo "$marker"
