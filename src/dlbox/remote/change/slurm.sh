#!/bin/sh
# Drain this Slurm node or, with no `drain`, put it back into service. A drain that is not dlbox's own is left alone.
# slurmd counts the cards when it starts, so with `restart` it is restarted first.
: "${reason?}" "${drain?}" "${restart?}"
. lib/slurm.sh
set -e
node=$(slurm_node)
said=$(timeout 20 scontrol show node "$node")
if [ -n "$drain" ]; then
    printf '%s\n' "$said" | grep -qE '^ *State=[^ ]*(DRAIN|FAIL)' || scontrol update "NodeName=$node" State=DRAIN "Reason=$reason"
    exit
fi
if [ -n "$restart" ]; then
    systemctl restart slurmd
    for _ in $(seq 20); do
        said=$(timeout 20 scontrol show node "$node")
        printf '%s\n' "$said" | grep -qE '^ *State=[^ ]*(NOT_RESPONDING|INVAL)' || break
        sleep 1
    done
    systemctl is-active --quiet slurmd || { echo 'slurmd did not stay up. See journalctl -u slurmd.'; exit 1; }
fi
if printf '%s\n' "$said" | grep -q "^ *Reason=$reason \["; then scontrol update "NodeName=$node" State=UNDRAIN; fi
