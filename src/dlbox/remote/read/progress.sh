#!/bin/sh
# How far a change has come: the bytes at a path that it fills, the packages that dpkg has dealt with since the change
# began, and the last line of its log. The path and the log may each be empty, or not there yet.
: "${path?}" "${log?}"
[ -z "$path" ] || printf 'bytes\t%s\n' "$(du -sb "$path" 2>/dev/null | cut -f 1)"
[ -e "$log" ] || exit 0
tac "$log" | awk '/^== / { exit } /^(Unpacking|Setting up|Removing) [^ ]+ \(/ { count++ } END { print "dpkg\t" count + 0 }'
printf 'last\t%s\n' "$(tail -c 2000 "$log" | tr '\r' '\n' | grep -a . | grep -av '^== ' | tail -n 1)"
