#!/bin/sh
# Reboot in a moment, once this change has been journalled. The note outlives the reboot, so that one which did not
# help is never repeated. If the system refuses, the note goes, and its words are left for the controller.
# `first` is a script to run once nothing stands in the way.
: "${note?}" "${first?}"
. lib/inhibitors.sh
. lib/later.sh
. lib/locks.sh
if is_locked "$DL_BUILD_LOCK"; then later 'TensorFlow is being built here'; fi
# Before systemd 257, root's reboot pays no heed to these.
blocking=$(inhibitors | head -n 1)
[ -z "$blocking" ] || later "$blocking blocks that"
command -v reboot
(eval "$first")
rm -f "$DL_REBOOT_REFUSED"
[ -z "$note" ] || printf %s "$note" | base64 -d | put "$DL_REBOOTED" 644
setsid sh -c 'sleep 2; said=$(reboot 2>&1) || [ $? -gt 128 ] || { rm -f "$1"; echo "${said:-reboot failed}" >"$2"; }' \
    dlbox-reboot "$DL_REBOOTED" "$DL_REBOOT_REFUSED" &
