#!/bin/sh
# The daemon itself is asked: a restart may have been put off, or it may have the runtime from a flag.
runtimes=$(timeout 20 docker info --format '{{json .Runtimes}}') && printf 'runtimes\t%s\n' "$runtimes"
running=$(timeout 20 docker ps -q) && printf 'running\t%s\n' "$(echo "$running" | tr '\n' ' ')"
cat /proc/[0-9]*/comm | sed -n 's/^dockerd$/daemon/p; s/^containerd-shim.*/shim/p'
