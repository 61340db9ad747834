#!/bin/sh
# Without dlbox's freeze, autoremove must still not take these packages, nor the kernel's metapackages.
wanted=$(printf '%s\n' "$@")
apt-get -s -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= autoremove | awk '/^Remv / { print $2 }' |
    { grep -Fx "$wanted" || true; } | xargs -r apt-mark manual
