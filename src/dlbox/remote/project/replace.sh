#!/bin/bash
# Replace the first match of a pattern on each line.
: "${mode?}" "${path?}" "${pattern?}" "${command?}"
if [ "$mode" = check ]; then [ -r "$path" ] && ! grep -qe "$pattern" -- "$path"; exit; fi
sed -i -e "$command" -- "$path"
