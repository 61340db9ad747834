#!/bin/sh
# `bounded SECONDS COMMAND...` prints a command's output, and then "exit STATUS" or "hung". A process that is stuck in
# the driver survives even SIGKILL, so it is left behind and not waited for.
bounded() {
    seconds=$1
    shift
    ({ timeout -s KILL $((seconds + 1)) "$@"; printf '\nexit %s\n' $?; } &) | timeout "$seconds" cat || printf '\nhung\n'
}
