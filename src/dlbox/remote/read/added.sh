#!/bin/sh
# The packages of a venv that someone asked for by name, or that did not come by uv.
for package in "$1"/lib/python3*/site-packages/*.dist-info; do
    installer=''
    [ -d "$package" ] || continue
    read -r installer <"$package/INSTALLER"
    if [ -e "$package/REQUESTED" ] || [ "$installer" != uv ]; then basename "$package" .dist-info; fi
done
