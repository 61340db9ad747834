#!/bin/sh
# How Slurm sees this host, and its jobs here, if it runs slurmd. One that is only enabled counts if Slurm answers.
. lib/slurm.sh
is_running=$(grep -salx slurmd /proc/[0-9]*/comm)
[ -n "$is_running" ] || [ -e /etc/systemd/system/multi-user.target.wants/slurmd.service ] || exit 0
node=$(slurm_node)
if ! said=$(timeout 20 scontrol show node "$node" 2>&1); then
    [ -z "$is_running" ] || { printf '%s\n' "$said" >&2; failed 'scontrol did not answer'; }
    exit 0
fi
printf 'node\t%s\n%s\n' "$node" "$said"
must timeout 20 squeue --all --noheader --nodelist "$node" --format 'job %i %u %l %M'
