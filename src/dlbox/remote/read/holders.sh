#!/bin/sh
# Each process that has a card or dpkg's lock open, with what tells a job from a desktop, and each card's address.
# It comes from /proc, since NVML is down whenever the libraries and the module disagree. The number of programs that
# this starts does not grow with the number of processes.
. lib/separately.sh
# A process may end meanwhile, so find's status says nothing. Its line for /proc/self shows that it got through.
list_open() {
    find /proc/[0-9]*/fd /proc/self -maxdepth 1 \( -lname '/dev/nvidia[0-9]*' -o -lname '/dev/nvidia-uvm' \
        -o -lname '/dev/nvidia-uvm *' -o -lname '/var/lib/dpkg/lock*' -o -path /proc/self \) -printf '%p/\t%l\n' 2>&1 |
        awk -F '[/\t]' '
            /^find: .*Permission denied/ { if (!seen[$3]++) print "denied\t" $3; next }
            /^\/proc\/self/ { whole = 1; next }
            /^\/proc/ { file = substr($0, index($0, "\t") + 1); if (!seen[$3, file]++) files[$3] = files[$3] "\t" file }
            END { for (pid in files) print "open\t" pid files[pid]; if (!whole) exit 1 }'
}
# find itself can abort when a process ends under it, so it gets more than one try.
open=$(list_open) || open=$(list_open) || open=$(list_open) || failed 'find did not get through /proc'
printf '%s\n' "$open"
pids=''
while read -r kind pid _; do
    [ "$kind" != open ] && [ ! -r /proc/1/environ ] || pids="$pids $pid"
done <<END
$open
END
# Only root sees everyone's open files. Any other user has the driver's list as well.
if [ ! -r /proc/1/environ ]; then
    echo limited
    pids="$pids $(within 20 nvidia-smi -q -x | tr '<' '\n' | sed -n 's/^pid>\([0-9]*\).*/\1/p')"
fi
for card in /proc/driver/nvidia/gpus/*; do
    while read -r first second number; do
        [ "$first $second" != 'Device Minor:' ] || printf 'card\t%s\t%s\n' "$number" "${card##*/}"
    done <"$card/information"
done
case $pids in *[0-9]*) ;; *) exit 0 ;; esac

read -r uptime _ </proc/uptime
printf 'uptime\t%s\n' "$uptime"
# `files_of NAME PID...` sets $files to that file of each process.
files_of() { name=$1 files=''; shift; for pid; do files="$files /proc/$pid/$name"; done; }
# These two can block: the first on a directory server, and the second on a process that is stuck in the driver.
# shellcheck disable=SC2086 # lists of words
owners_and_commands() {
    files_of . "$@"; stat --printf 'user\t%n\t%U\n' $files
    files_of cmdline "$@"; grep -saHzoE -m 64 '^.{1,1000}' $files | tr '\0\n' '\n '
}
# shellcheck disable=SC2086 # lists of words
{
    files_of exe $pids; find $files -maxdepth 0 -printf 'program\t%p\t%l\0' | tr '\0\n' '\n '
    files_of stat $pids; stats=$files; files_of cgroup 1 $pids; grep -saH '' $stats $files
    separately owners_and_commands $pids
}
search -ah '^Exec=' /usr/share/applications/*.desktop
