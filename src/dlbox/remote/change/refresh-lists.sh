#!/bin/sh
# Refresh apt's package lists, waiting up to 15 minutes for another apt: no option waits for the lock on the lists. A
# source that is down does not stop the run: if it matters, the simulation that follows fails.
. lib/scratch.sh
for _ in $(seq 180); do
    said=$(apt-get -q --allow-releaseinfo-change update 2>&1) || true
    case $said in *"Could not get lock"*) sleep 5 ;; *) break ;; esac
done
