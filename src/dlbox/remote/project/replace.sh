#!/bin/bash
# Replace the first match of a pattern on each line.
path=$2 pattern=$3 text=$4
if [ "$1" = check ]; then [ -r "$path" ] && ! grep -qe "$pattern" -- "$path"; exit; fi
sed -i "s/${pattern//\//\\/}/${text//\//\\/}/" -- "$path"
