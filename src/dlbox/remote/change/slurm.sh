#!/bin/sh
# Drain this Slurm node or, with no `drain`, put it back into service. A drain that is not dlbox's own is left alone.
# slurmd counts the cards when it starts, so with `restart` it is restarted first.
: "${reason?}" "${drain?}" "${restart?}"
. lib/slurm.sh
set -e
node=$(slurm_node)
said=$(timeout 20 scontrol show node "$node")
is_in() { printf '%s\n' "$said" | grep -qE "^ *State=[^ ]*($1)"; }
started() { printf '%s\n' "$said" | grep -o 'SlurmdStartTime=[^ ]*'; }
if [ -n "$drain" ]; then
    if is_in 'DRAIN|FAIL' || { is_in DOWN && ! printf '%s\n' "$said" | grep -q '^ *Reason=Not responding'; }; then exit 0; fi
    scontrol update "NodeName=$node" State=DRAIN "Reason=$reason"
    exit
fi
if [ -n "$restart" ]; then
    before=$(started) tries=0
    sleep 1 # its start is told in whole seconds
    systemctl restart slurmd
    until said=$(timeout 20 scontrol show node "$node") && [ "$(started)" != "$before" ] && ! is_in 'NOT_RESPONDING|INVAL'; do
        tries=$((tries + 1))
        [ $tries -lt 60 ] || { echo "Slurm has not taken $node back. See scontrol show node, and journalctl -u slurmd."; exit 1; }
        sleep 1
    done
fi
if printf '%s\n' "$said" | grep -q "^ *Reason=$reason \["; then scontrol update "NodeName=$node" State=UNDRAIN; fi
