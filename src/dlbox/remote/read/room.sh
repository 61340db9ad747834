#!/bin/sh
# The KiB that are free for a folder.
. lib/room.sh
free_kib "$1"
