#!/bin/sh
# `is_dead FOLDER`: whether it is a venv whose Python is gone, or is now another version than its packages are for.
is_dead() {
    [ -f "$1/pyvenv.cfg" ] || return 1
    if [ ! -L "$1/bin/python" ]; then
        # One that was made with --copies has its own program, and needs the standard library of the original.
        original=$(sed -n 's/^home *= *//p' "$1/pyvenv.cfg")
        [ -f "$1/bin/python" ] && [ -n "$original" ] || return 1
        for own in "$1"/lib/python3.*; do [ -d "$own" ] && [ ! -e "$original/../lib/${own##*/}/os.py" ] || return 1; done
        return 0
    fi
    program=$(readlink -e "$1/bin/python") || return 0
    case ${program##*/} in python3.*) [ ! -d "$1/lib/${program##*/}" ] ;; *) return 1 ;; esac
}
# `venvs_in FOLDER` lists the venvs near the top of a home. Deeper down lie datasets, which would take minutes.
venvs_in() {
    find -H "$1" -xdev -maxdepth 5 \( -name .git -o -name .cache -o -name node_modules -o -name site-packages -o -name pkgs \
        -o -name 'old-2*' -o -name Trash -o -type d -size +256k \) -prune -o -name pyvenv.cfg -printf '%h\n' 2>/dev/null
}
