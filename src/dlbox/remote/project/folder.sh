#!/bin/bash
# A folder, or a link to one.
: "${mode?}" "${path?}"
if [ "$mode" = check ]; then [ -d "$path" ]; else mkdir -p "$path"; fi
