#!/bin/sh
# The containers that some processes' cgroup files name, other than the one that this host may itself be.
container_names() {
    cat "$@" | sed -nE 's/.*(docker|libpod|containerd)[-/]([0-9a-f]{12}).*/\2/p; s/.*lxc[.]payload[.]([^/]*).*/\1/p' | sort -u
}
containers() { container_names "$@" | grep -vxF "$(container_names /proc/1/cgroup)"; }
