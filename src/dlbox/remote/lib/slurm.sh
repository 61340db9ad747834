#!/bin/sh
# Slurm's name for this host, which need not be its own.
slurm_node() {
    for pid in $(pgrep -x slurmd); do
        named=$(tr '\0' ' ' <"/proc/$pid/cmdline" | sed -n 's/.* -N *\([^ ]*\).*/\1/p')
        [ -z "$named" ] || { echo "$named"; return; }
    done
    read -r own_name </proc/sys/kernel/hostname
    for name in "${own_name%%.*}" "$own_name"; do
        named=$(timeout 20 scontrol show aliases "$name" 2>/dev/null) || continue
        [ -z "$named" ] || { echo "${named%% *}"; return; }
    done
    echo "${own_name%%.*}"
}
