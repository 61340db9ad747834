#!/bin/sh
# Those of these folders that cannot take a file, each with the cause. For one that is not there, its parent counts.
for folder; do
    wanted=$folder
    while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
    if [ ! -w "$folder" ]; then
        printf '%s\tis read-only\n' "$wanted"
    elif stat -fc '%f %S %c %d' "$folder/" | awk '{ exit !($1 * $2 < 65536 || ($3 > 0 && $4 < 8)) }'; then
        printf '%s\tis full\n' "$wanted"
    fi
done
