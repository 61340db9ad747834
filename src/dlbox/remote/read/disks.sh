#!/bin/sh
# The room under each of these folders. For one that is not there, the root's counts.
for folder; do
    shift
    [ -d "$folder" ] || folder=/
    set -- "$@" "$folder"
done
must df -k --output=avail,target "$@"
