#!/bin/sh
# Replace the host's record of a round of updates. Without `has_goal`, also remove the package lists kept for it.
: "${record?}" "${has_goal?}"
set -e
mkdir -p "$DL_ROUND"
chmod 755 "$DL_ROUND"
umask 077
printf %s "$record" | base64 -d >"$DL_ROUND_RECORD.$$"
sync "$DL_ROUND_RECORD.$$"
mv "$DL_ROUND_RECORD.$$" "$DL_ROUND_RECORD"
sync "$DL_ROUND"
[ -n "$has_goal" ] || rm -rf "$DL_ROUND_LISTS"
