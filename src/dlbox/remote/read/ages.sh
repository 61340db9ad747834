#!/bin/sh
# How many days ago each URL's file was published. The arguments are, for each, a name and what lib/download.sh takes.
# apt's lists have no dates, but a download gets the server's.
. lib/scratch.sh
. lib/download.sh
while [ $# != 0 ]; do
    download "$2" "$scratch/deb" "$3"'Acquire::http::Timeout "15";' "$4" >/dev/null &&
        printf '%s\t%s\n' $((($(date +%s) - $(stat -Lc %Y "$scratch/deb")) / 86400)) "$1"
    rm -f "$scratch/deb"
    shift 4
done
