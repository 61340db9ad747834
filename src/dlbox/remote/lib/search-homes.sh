#!/bin/sh
# Print the owner and the folder of each dead venv in the homes that are given as arguments. "/" stands for the
# environments that dlbox-venv has made, wherever they are.
. lib/dead-venvs.sh
for home; do
    if [ "$home" = / ]; then find "$DL_LEASES" -maxdepth 1 -type l -printf '%l\n' 2>/dev/null; else venvs_in "$home"; fi
done | while IFS= read -r venv; do
    if is_dead "$venv"; then printf 'dead\t%s\t%s\n' "$(stat -Lc %U "$venv")" "$venv"; fi
done
