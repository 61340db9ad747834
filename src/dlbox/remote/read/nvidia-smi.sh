#!/bin/sh
# What nvidia-smi says. If it fails for no cause that it names itself, the driver's files are checked too.
. lib/bounded.sh
. lib/verify.sh
command -v nvidia-smi >/dev/null || exit 0
# An endless answer is cut a little past the limit of a whole read, which then names it.
said=$(bounded 30 nvidia-smi -q -x | must head -c 20M)
printf '%s\n' "$said"
case $said in *'<nvidia_smi_log>'* | *hung | *mismatch* | *'No devices'*) exit 0 ;; esac
[ -e /sys/simulated ] || [ ! -e /sys/module/nvidia ] || changed_files
