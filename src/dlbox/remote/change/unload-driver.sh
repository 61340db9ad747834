#!/bin/sh
# Unload the driver before its packages change. If the kernel refuses, the controller finds another way.
. lib/later.sh
. lib/modules.sh
unload_driver || { resume_driver; echo "$RUN" >"$DL_UNLOAD_REFUSED"; changed 'what holds the module'; }
