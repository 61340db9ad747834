#!/bin/sh
# Keep today's package lists for a round of updates, and fetch the packages of its transactions, since an archive drops
# a version as soon as it has a newer one. Each transaction is five arguments: its cache, the mark of a whole download,
# its pins, its verb and its packages. `files` stand in for the host's sources, none of which is changed.
: "${files?}"
. lib/reading.sh
. lib/private-apt.sh
. lib/locks.sh
set +e
private_update "$files" 3>&2 2>/dev/null
set -e
while [ $# != 0 ]; do
    cache=$DL_CACHE/apt/$1
    mkdir -p "$cache/partial"
    private_lock "$cache.lock"
    use_pins "$3"
    (
        flock 8
        # shellcheck disable=SC2086 # lists of words
        apt_get --download-only -o Debug::NoLocking=1 -o Dir::Cache::archives="$cache" $4 -- $5
    ) 8>>"$cache.lock"
    : >"$2"
    shift 5
done
rm -rf "$DL_ROUND_LISTS" "$DL_ROUND_LISTS~"
mkdir -p "$DL_ROUND_LISTS~/partial"
find "$scratch/lists" -maxdepth 1 \( -name '*Packages*' -o -name '*Release*' \) -exec cp -pt "$DL_ROUND_LISTS~" {} +
sync "$DL_ROUND_LISTS~"/* "$DL_ROUND_LISTS~"
mv "$DL_ROUND_LISTS~" "$DL_ROUND_LISTS"
