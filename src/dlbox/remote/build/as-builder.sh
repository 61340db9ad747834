#!/bin/sh
# Run a script as the user who builds, behind everyone else's work.
: "${script?}"
printf %s "$script" | nice -n 19 ionice -c 3 -t setpriv --reuid "$DL_BUILD_USER" --regid "$DL_BUILD_USER" --init-groups \
    env HOME="$DL_BUILD" USER="$DL_BUILD_USER" LOGNAME="$DL_BUILD_USER" sh -ec 'eval "$(cat)" </dev/null' 8>&-
