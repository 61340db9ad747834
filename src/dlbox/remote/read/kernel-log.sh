#!/bin/sh
# The kernel's lines about the cards. Each kind is given once, with its boot, its count, its age and its last line.
# A container has no kernel of its own, and its root lacks the right, CAP_SYSLOG, to read the log of its host's.
is_container() {
    case $said in *'read kernel buffer failed'*) ;; *) return 1 ;; esac
    while read -r name rights; do [ "$name" != CapBnd: ] || return $((0x$rights >> 34 & 1)); done </proc/self/status
}
read -r uptime _ </proc/uptime
now=''
[ ! -d /var/log/journal ] || now=$(date +%s)
{
    { said=$(dmesg 2>&1 >&5) || is_container || { echo "$said" >&2; failed 'dmesg could not read the log'; }; } 5>&1
    [ -z "$now" ] || timeout 5 journalctl -q -o short-unix --since -30d -g 'NVRM: Xid' _TRANSPORT=kernel ||
        [ $? != 124 ] || echo 'nvidia: dlbox-journal-timed-out'
} | must awk -v uptime="$uptime" -v now="$now" '
    /audit: |apparmor=/ { next }
    !/NVRM|nvidia|PM: .*(suspend|hibernation) exit|IO_PAGE_FAULT|DMAR:.*fault|odule.*rejected|unsigned module/ { next }
    {
        line = $0; age = ""; from = "ring"; gsub(/\t/, " ", line)
        if (match(line, /^\[ *[0-9.]+\] /)) {
            age = int(uptime - substr(line, 2, RLENGTH - 3)); line = substr(line, RLENGTH + 1)
        } else if (match(line, /^[0-9.]+ [^ ]+ kernel: /)) {
            age = int(now - $1); line = substr(line, RLENGTH + 1); from = age > uptime + 0 ? "earlier" : "journal"
        }
        key = line
        if (key ~ /Xid/) sub(/,.*/, "", key); else { gsub(/0x[0-9a-f]+/, "", key); key = substr(key, 1, 60) }
        key = from SUBSEP key
        # Each topic has a limit of its own, so that chatter cannot crowd out a fault.
        topic = match(line, /NVRM|PM: |IO_PAGE_FAULT|DMAR/) ? substr(line, RSTART, RLENGTH) : ""
        if (!(key in count)) { if (line !~ /Xid/ && others[topic]++ > 200) next; order[++kinds] = key; origin[key] = from }
        count[key]++; ages[key] = age; last[key] = substr(line, 1, 300)
    }
    END { for (n = 1; n <= kinds; n++) { key = order[n]; print origin[key] "\t" count[key] "\t" ages[key] "\t" last[key] } }'
