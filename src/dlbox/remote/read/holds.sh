#!/bin/sh
# The host's own time, the longest hold, and each hold with its owner and the time at which it was made.
: "${most?}"
. lib/process-stats.sh
(unset TZ; must date '+now%t%s%t%z')
[ -d "$DL_HOLDS" ] && [ -e "$DL_HOLD_LIMIT" ] || exit 0
while read -r line; do printf 'limit\t%s\n' "$line"; done <"$DL_HOLD_LIMIT" || exit
read -r boot </proc/sys/kernel/random/boot_id || exit
printf 'boot\t%s\n' "$boot"
# Where /proc hides other users' processes, theirs cannot be known to have ended.
[ -e /proc/1 ] || echo hidden
# Anyone can make links there, so only so many of each user's are read.
must find "$DL_HOLDS/" -ignore_readdir_race -maxdepth 1 -type l -regex '.*/[0-9a-f]+' -name '??????' \
    -printf 'hold\t%f\t%u\t%C@\t%.900l\0' | must tr '\0\n\r' '\n  ' |
    must awk -F '\t' -v most="$most" '++count[$3] <= most; count[$3] == most + 1 { print "crowded\t" $3 }' |
    while IFS= read -r line; do
        printf '%s\n' "$line"
        pid=${line#*|*|} pid=${pid%%/*}
        case $pid in '' | *[!0-9]*) ;; *) process_stats "/proc/$pid/stat" ;; esac
    done
