#!/bin/sh
# Own the host for as long as this connection lives, unless another run does. Prints which run had it last.
: "${mine?}" "${controller?}"
. lib/owner.sh
. lib/locks.sh
must private_lock "$DL_OWNER.lock" || exit
exec 8>>"$DL_OWNER.lock"
must flock 8 || exit
run=''
if owned && [ "$run" != "$mine" ]; then echo "taken $run $pid"; exit 0; fi
echo "last $run"
# The nearest ancestor that is an SSH session, or on the controller itself, this program.
pid=$$
while [ "$pid" -gt 1 ] && [ "$pid" != "$controller" ] && read -r stat <"/proc/$pid/stat"; do
    case $stat in *' (sshd'* | *' (dropbear)'*) break ;; esac
    pid=${stat##*) } pid=${pid#* } pid=${pid%% *}
done
since=''
[ "$pid" -le 1 ] || started "$pid"
echo "$mine $pid $since" >"$DL_OWNER" || exit
