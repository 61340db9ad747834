#!/bin/sh
# Unload nvidia_uvm and load it again, or put that off while any process has it open.
# The kernel refuses to unload a module that anything is using, a browser as much as a job.
. lib/later.sh
. lib/sleeps.sh
holding=$(find /proc/[0-9]*/fd -maxdepth 1 -lname '/dev/nvidia-uvm*' -printf '%h\n' 2>/dev/null | uniq | while read -r folder; do
    printf '%s (%s), ' "$(cat "${folder%fd}comm")" "$(echo "$folder" | tr -cd 0-9)"
done)
[ -z "$holding" ] || later "nvidia_uvm is held by ${holding%, }"
rmmod nvidia_uvm
modprobe nvidia_uvm
sleeps >"$DL_UVM_RELOADED"
