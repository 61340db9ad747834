#!/bin/sh
# The KiB that are free for a folder.
: "${path?}"
. lib/room.sh
free_kib "$path"
