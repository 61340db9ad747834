#!/bin/sh
# The files that match these patterns, as a tar archive. A link counts as the file that it leads to.
for pattern; do
    shift
    for path in $pattern; do [ ! -f "$path" ] || set -- "$@" "$path"; done
done
must tar -chPf - --numeric-owner --hard-dereference --no-recursion -T /dev/null "$@"
