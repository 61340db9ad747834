#!/bin/sh
# Which boot this is, which run last changed the host, whether a change is underway, and why a reboot was refused.
. lib/owner.sh
read -r value </proc/sys/kernel/random/boot_id || exit
printf 'boot\t%s\n' "$value"
run=''
owned && printf 'pid\t%s\n' "$pid"
printf 'run\t%s\n' "$run"
. lib/locks.sh
if is_locked "$DL_LOCK"; then echo changing; fi
[ ! -s "$DL_REBOOT_REFUSED" ] || printf 'reboot-refused\t%s\n' "$(tr '\n' ' ' <"$DL_REBOOT_REFUSED")"
