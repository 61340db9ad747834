#!/bin/sh
# Print the owner and the folder of each venv, and the Python of a living one, in the homes that are given as arguments. "/" stands for the
# environments that dlbox-venv has made, wherever they are.
. lib/dead-venvs.sh
for home; do
    if [ "$home" = / ]; then find "$DL_LEASES" -maxdepth 1 -type l -printf '%l\n' 2>/dev/null; else venvs_in "$home"; fi
done | while IFS= read -r venv; do
    [ -f "$venv/pyvenv.cfg" ] || continue
    if is_dead "$venv"; then state=dead; elif [ -L "$venv/bin/python" ]; then state=$(readlink -e "$venv/bin/python"); else
        for own in "$venv"/lib/python3.*; do state=$(sed -n 's/^home *= *//p' "$venv/pyvenv.cfg")/${own##*/}; done
    fi
    printf '%s\t%s\t%s\n' "$state" "$(stat -Lc %U "$venv")" "$venv"
done
