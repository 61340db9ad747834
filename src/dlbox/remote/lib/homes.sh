#!/bin/sh
# Find people's homes, and read each with the script in $home_reader, such as lib/home-contents.sh.
. lib/separately.sh
# `add_homes` adds to $homes those of the people in a password database on standard input.
add_homes() {
    while IFS=: read -r _ _ uid _ _ home shell; do
        case $uid in '' | *[!0-9]* | 6553[45]) continue ;; esac
        case $shell in *nologin | *false) continue ;; esac
        [ "$uid" -lt 1000 ] || add_home "$home"
    done
}
add_home() { case $1 in /?*) case $homes in *"
${1%/}
"*) ;; *) homes="$homes${1%/}
" ;; esac ;; esac; }
# A directory server need not list its users, so whatever is in /home counts as well.
list_home_folder() { printf '%s\n' /home/*; }
find_homes() {
    homes='
/
/root
'
    add_homes </etc/passwd
    is_remote=''
    while read -r _ place _; do [ "$place" != /home ] || is_remote=yes; done </proc/self/mounts
    if [ -z "$is_remote" ] && [ ! -L /home ]; then
        set -- /home/*
    elif listed=$(within 5 list_home_folder); then
        old_separators=$IFS IFS='
'
        # shellcheck disable=SC2086 # a list of lines
        set -- $listed
        IFS=$old_separators
    else
        printf 'unknown\t/home\ttimed-out\n'
        set --
    fi
    for home; do case $home in '/home/*' | /home/lost+found) ;; *) add_home "$home" ;; esac; done
}
# A file server may keep root out of a home, or out of its private files. It is then read as its owner.
keeps_root_out() {
    for path in "$1" "$1"/.[bptz]*rc "$1"/.*profile "$1/.local" "$1/.local/share" "$1/.config"; do
        [ ! -e "$path" ] || { [ -r "$path" ] && { [ ! -d "$path" ] || [ -x "$path" ]; }; } || return 0
    done
    return 1
}
read_homes() {
    for home; do
        shift
        if keeps_root_out "$home"; then
            setpriv --reuid "$(stat -Lc %u "$home")" --regid "$(stat -Lc %g "$home")" --clear-groups \
                sh -c 'must() { "$@"; }; search() { grep -s "$@"; }; [ -x "$1" ] && eval "$0"' "${home_reader?}" "$home" ||
                failed 'Permission denied'
        else
            set -- "$@" "$home"
        fi
    done
    eval "$home_reader"
}
# `each_home FUNCTION` gives it the homes in $homes, so that a stuck one costs only itself.
# shellcheck disable=SC2086 # a list of lines
each_home() { old_separators=$IFS IFS='
'; set -f; set -- "$1" $homes; set +f; IFS=$old_separators; separately "$@"; }
