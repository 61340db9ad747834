#!/bin/sh
# What is at the paths that match these patterns: a link's target, or nothing for a file or a folder. Then the mount
# points under the real place of /usr/local.
. lib/unescaped.sh
for pattern; do
    shift
    for path in $pattern; do
        if [ -L "$path" ] || [ -e "$path" ]; then set -- "$@" "$path"; fi
    done
done
[ $# = 0 ] || must find "$@" -maxdepth 0 -printf '%p\t%l\n'
cd -P "${DL_CUDA%/*}" || exit 0
while read -r _ place _; do
    place_in_full=$place
    case $place in *\\*) place_in_full=$(unescaped "$place") ;; esac
    case $place_in_full in "$PWD"/*) printf 'mount\t%s\n' "${DL_CUDA%/*}${place_in_full#"$PWD"}" ;; esac
done </proc/self/mounts || exit
