#!/bin/sh
# Each package of a venv with the folder that it is in and what installed it, then where it came from if that
# was no index, and what it requires.
: "${venv?}"
[ -x "$venv" ] || failed "$venv cannot be entered"
for package in "$venv"/lib/python3*/site-packages/*.dist-info; do
    installer=''
    [ -d "$package" ] || continue
    read -r installer <"$package/INSTALLER"
    printf 'package\t%s\t%s\n' "${package#"$venv"/lib/}" "$installer"
    [ ! -e "$package/direct_url.json" ] || printf 'origin\t%s\n' "$(must tr -d '\n\t' <"$package/direct_url.json")"
    [ ! -e "$package/METADATA" ] || must sed -n '/^\r\?$/q; s/^Requires-Dist: */requires\t/p' "$package/METADATA"
done
