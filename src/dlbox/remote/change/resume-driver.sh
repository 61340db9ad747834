#!/bin/sh
# Load the driver that is installed, after a swap has been called off or taken back.
. lib/modules.sh
[ -e "$DL_PAUSED" ] || exit 0
unload_driver || true
resume_driver
