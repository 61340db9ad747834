#!/bin/sh
# A small file, after a line "fetched". If its server does not give it, the line is "refused" with the cause.
: "${url?}" "${apt_conf?}" "${netrc?}"
. lib/scratch.sh
. lib/download.sh
patience='Acquire::Retries "1"; Acquire::http::Timeout "15";'
if download "$url" "$scratch/etc/file" "$apt_conf$patience" "$netrc" >"$scratch/etc/log" 2>&1; then
    echo fetched
    must cat "$scratch/etc/file"
else
    printf 'refused '
    sed -n 's/^E: Failed to fetch [^ ]* *//p' "$scratch/etc/log" | head -n 1
fi
