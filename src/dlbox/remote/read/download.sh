#!/bin/sh
# A small file, or "error" and the cause.
. lib/scratch.sh
. lib/download.sh
if download "$1" "$scratch/etc/file" "$2"'Acquire::Retries "1"; Acquire::http::Timeout "15";' "$3" >"$scratch/etc/log" 2>&1
then
    cat "$scratch/etc/file"
else
    printf 'error '
    sed -n 's/^E: Failed to fetch [^ ]* *//p' "$scratch/etc/log" | head -n 1
fi
