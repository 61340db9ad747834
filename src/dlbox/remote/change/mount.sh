#!/bin/sh
# Mount a folder that /etc/fstab lists.
: "${folder?}"
. lib/reload.sh
reload_if_safe
make_folder "$folder"
mount "$folder"
