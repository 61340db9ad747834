#!/bin/sh
# `bounded SECONDS COMMAND...` prints a command's output, and then "exit STATUS" or "hung". It is for a command whose
# failure is itself the answer.
with_status() { "$@"; printf '\nexit %s\n' $?; }
bounded() {
    bounded_seconds=$1
    shift
    within "$bounded_seconds" with_status "$@" || printf '\nhung\n'
}
