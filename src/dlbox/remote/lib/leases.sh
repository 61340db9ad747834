#!/bin/sh
# Whether an environment that dlbox-venv made stands on a shared venv. One that root may not look at, as on a home
# from a file server, counts as long as it is not known to be gone. Sets $lessee to its folder.
is_leased() {
    for lease in "$DL_LEASES/${1##*/}".*; do
        [ -L "$lease" ] || continue
        lessee=$(readlink "$lease")
        for library in "$1"/lib/python3*; do
            said=$(LC_ALL=C timeout 5 grep -qF "/${1##*/}/" -- "$lessee${library#"$1"}/site-packages/_dlbox_base.py" 2>&1) ||
                case $?$said in 1 | 2*'No such file'*) continue ;; esac
            return 0
        done
    done
    return 1
}
