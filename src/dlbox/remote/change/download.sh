#!/bin/sh
# Fetch a URL to $FILE.
: "${url?}" "${apt_conf?}" "${netrc?}"
. lib/download.sh
download "$url" "$FILE" "$apt_conf"'Acquire::Retries "3";' "$netrc"
