#!/bin/sh
# Mark these packages as installed by hand, where autoremove would otherwise take them. The driver and the kernel's
# metapackages must stay even without dlbox's freeze.
wanted=$(printf '%s\n' "$@")
apt-get -s -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= autoremove | awk '/^Remv / { print $2 }' |
    { grep -Fx "$wanted" || true; } | xargs -r apt-mark manual
