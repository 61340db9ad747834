#!/bin/sh
# Take micromamba out of its conda package, in $FILE.
python3 -m tarfile -e "$FILE" "$FILE.d"
make_folder "${1%/*}"
put "$1" 755 <"$FILE.d/bin/micromamba"
