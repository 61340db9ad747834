#!/bin/sh
# A folder that is gone when the script ends. apt's own user must be able to enter it, but not $scratch/etc.
umask 022
if ! scratch=$(mktemp -d -p /var/tmp) || ! mkdir -m 700 "$scratch/etc" || ! echo test >"$scratch/etc/room"; then
    [ -z "$scratch" ] || rm -rf "$scratch"
    echo 'error: /var/tmp cannot be written. Is its disk full or read-only?' >&2
    exit 1
fi
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
mkdir -m 1777 "$scratch/tmp"
export TMPDIR="$scratch/tmp"
