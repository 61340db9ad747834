#!/bin/sh
# Which boot this is, which run last changed the host, and whether a change is underway.
. lib/owner.sh
read -r value </proc/sys/kernel/random/boot_id
printf 'boot\t%s\n' "$value"
run=''
owned && printf 'pid\t%s\n' "$pid"
printf 'run\t%s\n' "$run"
[ ! -e "$DL_LOCK" ] || flock -sn "$DL_LOCK" true || echo changing
