#!/bin/sh
# Start scripts that outlive this change, and touch nothing that is in use. One that fails does not stop the next.
(umask 077; : >>"$DL_LOGS/downloads.log")
make_folder "$DL_VENVS"
for script; do
    printf 'make_folder() { mkdir -p "$1"; }\n(set -e\n%s\n)\n' "$script"
done | setsid nice -n 15 sh -c 'eval "$(cat)"' dlbox-background >>"$DL_LOGS/downloads.log" 2>&1 &
echo $! >"$DL_BACKGROUND"
