#!/bin/sh
# Make a venv of the build's tools, and start a script that goes on if the controller goes away.
: "${tools?}" "${python?}" "${script?}"
. lib/uv.sh
private_lock "$DL_BUILD_LOCK"
exec 8>>"$DL_BUILD_LOCK"
flock -w 5 8 || { echo 'Another controller has just started a build.'; exit 0; }
make_venv "$tools" "$python"
[ $# = 0 ] || "$uv" pip install --python "$tools/bin/python" -- "$@"
(umask 077; printf %s "$script" >"$DL_STATE/build.sh")
[ ! -e "$DL_BUILD_LOG" ] || mv "$DL_BUILD_LOG" "$DL_BUILD_LOG.1"
(umask 077; : >"$DL_BUILD_LOG")
setsid sh -e "$DL_STATE/build.sh" >>"$DL_BUILD_LOG" 2>&1 &
