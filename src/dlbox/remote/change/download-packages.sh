#!/bin/sh
# Fetch a transaction's packages into dlbox's cache. It does not need dpkg's lock.
: "${cache_name?}" "${pins?}" "${verb?}" "${packages?}" "${mark?}"
cache=$DL_CACHE/apt/$cache_name
. lib/apt.sh
. lib/locks.sh
use_pins "$pins"
mkdir -p "$cache/partial"
private_lock "$cache.lock"
exec 8>>"$cache.lock"
flock 8
# shellcheck disable=SC2086 # lists of words
apt_get --download-only -o Debug::NoLocking=1 -o Dir::Cache::archives="$cache" $verb -- $packages
: >"$mark"
