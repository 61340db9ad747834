#!/bin/sh
# Mount a folder that /etc/fstab lists.
[ ! -d /run/systemd/system ] || systemctl daemon-reload
make_folder "$1"
mount "$1"
