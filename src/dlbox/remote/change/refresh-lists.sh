#!/bin/sh
# Another apt may hold the lock on the lists, which no option waits for. A source that is down does not stop the
# run: if it matters, the simulation that follows fails.
. lib/scratch.sh
for _ in $(seq 180); do
    said=$(apt-get -q --allow-releaseinfo-change update 2>&1) || true
    case $said in *"Could not get lock"*) sleep 5 ;; *) break ;; esac
done
