#!/bin/sh
# Run a script with $FILE, which is fetched unless it was uploaded, checked, and gone afterwards whatever happens.
: "${folder?}" "${fetch?}" "${checksum?}" "${shown?}" "${script?}"
export FILE="$folder/file"
trap 'rm -rf "$folder"' EXIT
if [ -n "$fetch" ]; then
    rm -rf "$folder"
    mkdir -p "${folder%/*}"
    mkdir -m 700 "$folder"
    (eval "$fetch")
fi
chown -R root: "$folder"
! chgrp "$DL_BUILD_USER" "$folder" 2>/dev/null || chmod 750 "$folder"
if [ -n "$checksum" ] && found=$(sha256sum <"$FILE" | cut -c -64) && [ "$found" != "$checksum" ]; then
    echo "error: $shown has the checksum $found, not $checksum. The host's copy was discarded."
    exit 1
fi
chmod 644 "$FILE"
(eval "$script")
