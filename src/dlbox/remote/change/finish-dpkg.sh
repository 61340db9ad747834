#!/bin/sh
# Finish configuring the packages that dpkg has left half done.
# A package that cannot be configured is left for the next transaction, which may well replace it.
. lib/reload.sh
require_safe_reload "the packages' scripts"
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
dpkg --force-confdef --force-confold --configure -a || true
