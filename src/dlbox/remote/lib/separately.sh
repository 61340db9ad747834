#!/bin/sh
# `separately FUNCTION ITEM...` has a function read homes, mounts or processes, so that one which is stuck costs only
# its own item. All are tried at once. If that fails, they are split into groups that are tried side by side, and so on.
# For a single item that fails it prints "unknown", the item, and the cause.
separately() {
    separate_reader=$1
    shift
    [ $# != 0 ] || return 0
    separate_said=$(within 5 "$separate_reader" "$@")
    case $?-$separate_said in
        0-*"$FAILED"*) separate_cause=${separate_said#*"$FAILED "} separate_cause=${separate_cause%%
*} ;;
        0-*) printf '%s\n' "$separate_said"; return ;;
        *) separate_cause=timed-out ;;
    esac
    if [ $# = 1 ]; then printf 'unknown\t%s\t%s\n' "$1" "$separate_cause"; else in_groups $((($# + 15) / 16)) "$@"; fi
}
# Each group is a stage of one pipeline, which passes on the earlier stages' output before its own.
in_groups() {
    group_size=$1 group=''
    shift
    [ $# != 0 ] || return 0
    [ "$group_size" -le $# ] || group_size=$#
    for position in $(seq "$group_size"); do group="$group \"\${$position}\""; done
    { shift "$group_size"; in_groups "$group_size" "$@"; } | {
        group_said=$(eval "separately $separate_reader $group")
        cat
        printf '%s\n' "$group_said"
    }
}
