#!/bin/sh
# Whoever can open a lock's file can hold it, so only root may.
private_lock() { (umask 077; : >>"$1") && chmod 600 "$1"; }

# Whether a lock is held. One that cannot be tried counts as held, unless this user may not open its file at all.
is_locked() {
    [ -r "$1" ] || return 1
    flock --shared --nonblock --conflict-exit-code 100 5 5<"$1" && return 1
    [ $? = 100 ] || ! command -v failed >/dev/null || failed 'flock could not try a lock' || true
}
