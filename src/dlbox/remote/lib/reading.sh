#!/bin/sh
# What every script in read/ may call. A read is unknown if it exits with a status other than 0, or if a command that
# it runs with `must` or `search` fails. Whatever else it prints is its answer, even if that is nothing.
FAILED='dlbox-read-failed:'
failed() { echo "$FAILED $1" >&3; return 1; }
# `must COMMAND...` works inside a pipeline too. Status 141 means only that its reader has seen enough.
must() { "$@" || { set -- $? "$1"; [ "$1" = 141 ] || failed "$2 ended with status $1"; }; }
# `search OPTIONS PATTERN FILE...` is grep on those of the files that exist. No match is an answer.
search() {
    search_options=$1 search_pattern=$2
    shift 2
    for search_file; do
        shift
        [ ! -f "$search_file" ] || set -- "$@" "$search_file"
    done
    [ $# = 0 ] || grep "$search_options" -e "$search_pattern" -- "$@" || [ $? = 1 ] || failed 'grep could not search'
}
# `within SECONDS COMMAND...` gives a command or a function that long, and has status 124 if it took longer. A process
# that is stuck in a driver or on a dead mount survives even SIGKILL, so it is not waited for.
within() {
    within_seconds=$1
    shift
    { { read -r worker _ </proc/self/stat; echo "$worker"; "$@"; } 3>&1 2>/dev/null & } | {
        read -r worker
        timeout "$within_seconds" cat || { set -- $?; kill_tree "$worker" 2>/dev/null; exit "$1"; }
    }
}
kill_tree() {
    kill -STOP "$1"
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        parent=${line##*) } parent=${parent#* }
        [ "${parent%% *}" != "$1" ] || kill_tree "${line%% *}"
    done
    kill -KILL "$1"
}
