#!/bin/sh
# Write a text to these terminals. `wall` misses SSH logins on systems that have no utmp, and a scheduled shutdown would
# bar every login, dlbox's own too. A terminal's times tell when it was last used, so they are put back.
: "${text?}"
for terminal; do
    printed=$(stat -c %Y "$terminal") || continue
    printf %s "$text" | timeout 2 dd of="$terminal" oflag=noctty,nonblock conv=nocreat,notrunc status=none
    touch -cm -d "@$printed" "$terminal"
done 2>/dev/null
true
