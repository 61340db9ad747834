#!/bin/bash
# Replace the first match of a pattern on each line.
path=$2 pattern=$3 command=$4
if [ "$1" = check ]; then [ -r "$path" ] && ! grep -qe "$pattern" -- "$path"; exit; fi
sed -i -e "$command" -- "$path"
