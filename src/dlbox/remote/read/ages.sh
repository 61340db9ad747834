#!/bin/sh
# How many days ago each URL's file was published. apt's lists have no dates, but a download gets the server's.
. lib/scratch.sh
. lib/download.sh
for url; do
    download "$url" "$scratch/deb" 'Acquire::http::Timeout "15";' '' >/dev/null &&
        printf '%s\t%s\n' $((($(date +%s) - $(stat -Lc %Y "$scratch/deb")) / 86400)) "$url"
    rm -f "$scratch/deb"
done
