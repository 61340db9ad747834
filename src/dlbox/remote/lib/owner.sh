#!/bin/sh
# A run owns a host for as long as the process that it named lives. The start time guards against a reused PID.
started() {
    read -r stat <"/proc/$1/stat" || return
    # shellcheck disable=SC2086 # its fields are wanted as words
    set -- ${stat##*) }
    [ "$1" != Z ] && since=${20}
}
# shellcheck disable=SC2034 # $run is for the caller
owned() { read -r run pid began <"$DL_OWNER" && started "$pid" && [ "$since" = "$began" ]; }
