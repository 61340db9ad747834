#!/bin/sh
# What dlbox has left that may no longer be needed: its kind, its size in KiB, and its path.
. lib/locks.sh
list() {
    kind=$1
    shift
    for path; do
        if [ -d "$path" ] && [ ! -L "$path" ]; then printf '%s\t%s\t%s\n' "$kind" "$(du -skx "$path" | cut -f 1)" "$path"; fi
    done
}
list venv "$DL_VENVS"/*
list cudnn "$DL_CUDNN"/*
list saved "$DL_BACKUPS"/*/var/cache/apt/archives "$DL_BACKUPS"/*"$DL_VENVS" "$DL_BACKUPS"/*"$DL_CUDNN" \
    "$DL_VENVS"/.dlbox-backups/* "$DL_CUDNN"/.dlbox-backups/*
for deb in "$DL_BACKUPS"/*/var/cache/apt/archives/libnvidia-compute*.deb "$DL_BACKUPS"/*/var/cache/apt/archives/libcuda1_*.deb; do
    [ ! -e "$deb" ] || printf 'has-driver\t\t%s\n' "${deb%/*}"
done
# The archive may have dropped the packages that were fetched for a round of updates.
[ -d "$DL_ROUND_LISTS" ] || list cache "$DL_CACHE/apt"
list cache "$DL_CACHE/uv"
list build "$DL_BUILD/bazel" "$DL_BUILD/source"
if [ -d "$DL_CACHE" ] && [ "$(must stat -Lc %m "$DL_CACHE")" -ef "$DL_CACHE" ]; then echo cache-is-mounted; fi
if is_locked "$DL_BUILD_LOCK"; then echo building; fi
# When dpkg last installed each toolkit.
for list in /var/lib/dpkg/info/cuda-nvcc-*.list /var/lib/dpkg/info/cuda-toolkit-*.list; do
    [ ! -e "$list" ] || must stat --printf 'installed\t%Y\t%n\n' "$list"
done
