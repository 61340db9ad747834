#!/bin/sh
# Fetch a transaction's packages into dlbox's cache. It does not need dpkg's lock.
cache=$DL_CACHE/apt/$1 pins=$2 verb=$3 packages=$4
. lib/apt.sh
. lib/locks.sh
use_pins "$pins"
mkdir -p "$cache/partial"
private_lock "$cache.lock"
exec 8>>"$cache.lock"
flock 8
# shellcheck disable=SC2086 # lists of words
apt_get --download-only -o Debug::NoLocking=1 -o Dir::Cache::archives="$cache" $verb -- $packages
