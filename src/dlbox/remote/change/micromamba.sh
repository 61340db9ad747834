#!/bin/sh
# Take micromamba out of its conda package, in $FILE.
: "${program?}"
python3 -m tarfile -e "$FILE" "$FILE.d"
make_folder "${program%/*}"
put "$program" 755 <"$FILE.d/bin/micromamba"
