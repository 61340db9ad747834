#!/bin/sh
# `process_stats FILE...` prints each /proc/PID/stat on one line, since a process may put a newline into its name.
process_stats() { grep -saHz '' "$@" | tr '\0\n' '\n '; }
