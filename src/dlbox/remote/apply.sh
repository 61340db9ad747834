#!/bin/sh
# Make one change. Its output goes to a log, so a dropped connection cannot interrupt it, and the lock makes the
# next run wait for it. Nothing is changed unless the journal and the log can be written.
: "${marker?}" "${RUN?}" "${log?}" "${description?}" "${line?}" "${record?}" "${script?}"
: "${keeps_old_runs?}"
. lib/files.sh
. lib/locks.sh
. lib/scope.sh
export LC_ALL=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022
cd / || exit
trap '' HUP PIPE
# sudo passes on the signal with which a login is ended. It is caught, since children would inherit one that is ignored.
trap : TERM
own_scope change 2>/dev/null </dev/null
private_lock "$DL_LOCK"
exec 9>>"$DL_LOCK"
flock 9

# The journal keeps the last 50 runs that changed a path or a package, with the debs that were saved for them, and
# as many of the others, such as benchmarks. An undo drops none, since it may be at work on the oldest.
trim_journal() {
    changing=0 others=0
    # A power cut can leave zeros in the index, which a later line is then joined to.
    listed=$(grep -aoE '[0-9]{8}T[0-9]{6}Z-[0-9a-f]+' "$DL_JOURNAL/runs") || return 0
    printf '%s\n' "$listed" | tac | while read -r old; do
        count=''
        for part in "$DL_JOURNAL/$old"/*/*/kind "$DL_JOURNAL/$old"/*/packages.touched; do
            if [ -s "$part" ]; then changing=$((changing + 1)) count=$changing; break; fi
        done
        [ -n "$count" ] || { others=$((others + 1)); count=$others; }
        if [ "$count" -lt 50 ]; then
            echo "$old"
        else
            rm -rf "${DL_JOURNAL:?}/$old" "$DL_BACKUPS/$old/var/cache/apt/archives"
        fi
    done | tac >"$DL_JOURNAL/runs~" && [ -s "$DL_JOURNAL/runs~" ] && sync "$DL_JOURNAL/runs~" &&
        mv "$DL_JOURNAL/runs~" "$DL_JOURNAL/runs"
}
# A power cut may have left a file's last line without its end.
end_last_line() { [ ! -s "$1" ] || [ "$(tail -c 1 "$1" | wc -l)" != 0 ] || echo >>"$1"; }
grep -aqsxF "$RUN" "$DL_JOURNAL/runs" || (
    umask 077
    mkdir -p "$DL_JOURNAL" && : >>"$DL_JOURNAL/runs" || exit
    [ -n "$keeps_old_runs" ] || trim_journal
    end_last_line "$DL_JOURNAL/runs"
    echo "$RUN" >>"$DL_JOURNAL/runs"
    sync "$DL_JOURNAL/runs"
)

BACKUP=$DL_BACKUPS/$RUN
number=1
while [ -e "$DL_JOURNAL/$RUN/$number" ]; do number=$((number + 1)); done
ENTRY=$DL_JOURNAL/$RUN/$number
(
    umask 077
    mkdir -p "$ENTRY" && printf '%s\n' "$record" >"$ENTRY/change.json" &&
        sync "$ENTRY/change.json" "$ENTRY" "${ENTRY%/*}" "$DL_JOURNAL"
) || { rm -rf "$ENTRY"; echo "error: $DL_JOURNAL cannot be written. Is its disk full or read-only?"; exit 1; }
mkdir -p "$DL_LOGS"
if ! { (umask 077; printf '\n== %s %s\n' "$(date -Is)" "$description" >>"$log") && chmod 600 "$log"; }; then
    rm -rf "$ENTRY"
    echo "error: $log cannot be written. Is its disk full or read-only?"
    exit 1
fi
start=$(wc -c <"$log")

(trap - PIPE; set -e; eval "$script") >>"$log" 2>&1 9>&- </dev/null
status=$?

close_entry
echo $status >"$ENTRY/status"
changes=$DL_LOGS/changes.jsonl
end_last_line "$changes"
printf '%s, "time": "%s", "status": %s}\n' "$line" "$(date -uIs)" $status >>"$changes"
if [ $status != 0 ]; then
    printf '\n%s\n' "$marker"
    { echo $status; tail -c +$((start + 1)) "$log" | tail -c 200000; } | base64 -w 4096
    echo "$marker"
fi
exit $status
