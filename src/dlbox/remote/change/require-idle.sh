#!/bin/sh
# A download, or the wait for a lock, leaves time for a job to start.
. lib/holders.sh
if holders | grep -q ' job'; then
    echo 'error: a job has just started on a GPU. Run again later.'
    exit 1
fi
