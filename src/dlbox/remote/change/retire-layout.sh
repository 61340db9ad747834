#!/bin/sh
# Take away the folder of links that dlbox laid out for a toolkit which is gone. Other people's files stay where they
# are, and so does the folder if it has any.
: "${root?}"
is_ours() {
    case $1 in "$root/bin/nvcc") return 0 ;; esac
    [ -L "$1" ] || return 1
    case $(readlink "$1") in /usr/bin/* | /usr/include/* | /usr/lib/* | "$DL_CUDNN"/*) ;; *) return 1 ;; esac
}
paths=$(find -H "$root" -mindepth 1 ! -type d)
theirs=$(printf '%s\n' "$paths" | while IFS= read -r path; do is_ours "$path" || echo "$path"; done)
if [ -z "$theirs" ]; then
    remove "$root"
else
    printf '%s\n' "$paths" | while IFS= read -r path; do ! is_ours "$path" || remove "$path"; done
fi
