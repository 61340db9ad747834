#!/bin/sh
# Fetch a URL to $FILE.
. lib/download.sh
download "$1" "$FILE" "$2"'Acquire::Retries "3";' "$3"
