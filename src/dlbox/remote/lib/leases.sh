#!/bin/sh
# Whether an environment that dlbox-venv made stands on a shared venv. One that root may not look at, as on a home
# from a file server, counts as long as it is not known to be gone.
is_leased() {
    for lease in "$DL_LEASES/${1##*/}".*; do
        [ -L "$lease" ] || continue
        said=$(LC_ALL=C timeout 5 stat -- "$(readlink "$lease")/pyvenv.cfg" 2>&1) && return
        case $said in *'No such file'*) ;; *) return 0 ;; esac
    done
    return 1
}
