#!/bin/bash
# A folder, or a link to one.
if [ "$1" = check ]; then [ -d "$2" ]; else mkdir -p "$2"; fi
