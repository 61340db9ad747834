#!/bin/sh
# Run pairs of a name and a script, and send all of their output through one encoder: starting processes is most
# of what a read costs. It travels as base64, since pyinfra cuts output at the first byte that is not UTF-8, and in
# short lines, since paramiko's time to read a line grows with the square of its length.
marker=$1 limit=$2
export MAY_REMEMBER="$3" LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
shift 3
printf '\n%s\n' "$marker"
{
    while [ $# != 0 ]; do
        echo "$marker$1"
        (eval "$2")
        shift 2
    done
    echo "${marker}end"
} 2>/dev/null </dev/null | head -c "$limit" | base64 -w 4096
echo "$marker"
