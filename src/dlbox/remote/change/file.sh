#!/bin/sh
# Write a file, unless it no longer has the checksum that it was read with. An edit to someone's own file goes through a
# link to it.
: "${path?}" "${mode?}" "${content?}" "${is_edit?}" "${expected?}"
. lib/later.sh
found=absent
[ ! -f "$path" ] || found=$(sha256sum <"$path")
[ "${found%% *}" = "$expected" ] || changed "$path"
[ -z "$is_edit" ] || [ ! -f "$path" ] || path=$(realpath "$path")
printf %s "$content" | base64 -d | put "$path" "$mode"
