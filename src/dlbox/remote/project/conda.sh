#!/bin/bash
# Packages in a conda environment, by the command that follows.
: "${mode?}"
if [ "$mode" = apply ]; then "$@"; exit; fi
"$@" --offline --dry-run --json | tr -d ' \n' | grep '"success":true' | grep -qv '"LINK"'
