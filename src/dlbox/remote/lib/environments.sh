#!/bin/sh
# The environments that dlbox-venv has made. Each has a lease, a link to it that is named after its shared venv.
. lib/unescaped.sh
print_bases() {
    for base; do
        [ -f "$base" ] || continue
        search -a '^stand_on(' "$base" | sed -nE "s/^stand_on[(].([^'\"]*).*/\1/p" | while IFS= read -r shared; do
            printf 'use\tenvironment\t%s\t%s\n' "${base%/lib/python3*}" "$shared"
        done
    done
}
# For each lease: its name, where it leads, its owner's home, and the nearest folder above it that is there.
read_leases() {
    for lease; do
        folder=$(must readlink "$lease")
        print_bases "$folder"/lib/python3*/site-packages/_dlbox_base.py
        nearest=$folder/lib
        while [ ! -d "${nearest:-/}" ]; do case $nearest in */*) nearest=${nearest%/*} ;; *) nearest='' ;; esac; done
        [ -x "${nearest:=/}" ] || failed 'Permission denied'
        home=$(getent passwd "$(must stat -c %u "$lease")" | cut -d : -f 6)
        printf 'lease\t%s\t%s\t%s\t%s\n' "${lease##*/}" "$folder" "$home" "$nearest"
        describe_folders "$nearest" "$home"
    done
}
# An empty folder may be the place of a filesystem that is not mounted, and so may a home that is encrypted.
describe_folders() {
    for place; do
        if [ ! -d "$place" ]; then
            printf 'folder\t%s\tabsent\n' "$place"
        elif [ -L "$place/Access-Your-Private-Data.desktop" ]; then
            printf 'folder\t%s\tlocked\n' "$place"
        elif [ -r "$place" ] && [ -z "$(must find -H "$place" -mindepth 1 -maxdepth 1 -print -quit)" ]; then
            printf 'folder\t%s\tempty\t%s\n' "$place" "$(stat -Lc %u "$place")"
        fi
    done
}
# `search_environments FOLDER...` looks through every local disk and these folders for environments that were moved.
search_environments() {
    while read -r _ place kind _; do
        case $kind in ext[234] | xfs | btrfs | zfs | f2fs | bcachefs | ntfs3 | fuseblk) set -- "$@" "$(unescaped "$place")" ;; esac
    done </proc/self/mounts
    for place in / /tmp "$@"; do [ ! -d "$place" ] || printf '%s\0' "$place"; done | sort -zu |
        xargs -0 -I '{}' find -H '{}' -ignore_readdir_race -xdev -path /run -prune -o -name site-packages -prune -print 2>&1 |
        while IFS= read -r line; do
            case $line in /*) print_bases "$line/_dlbox_base.py" ;; *) failed "$line" ;; esac
        done
    echo searched
}
