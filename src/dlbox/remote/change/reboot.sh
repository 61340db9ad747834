#!/bin/sh
# The note outlives the reboot, so that one which did not help is never repeated.
if [ -e "$DL_BUILD_LOCK" ] && ! flock -sn "$DL_BUILD_LOCK" true; then
    echo 'error: TensorFlow is being built here'
    exit 1
fi
command -v reboot
printf %s "$1" | base64 -d | put "$DL_REBOOTED" 644
setsid sh -c 'sleep 2; reboot' &
