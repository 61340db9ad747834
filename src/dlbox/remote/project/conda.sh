#!/bin/bash
# Packages in a conda environment.
: "${mode?}" "${program?}" "${env?}"
set -- "$program" install -qy --no-rc -r "$DLBOX_MAMBA_ROOT" -p "$env" "$@"
if [ "$mode" = apply ]; then keep_state_private; "$@"; exit; fi
"$@" --offline --dry-run --json | tr -d ' \n' | grep '"success":true' | grep -qv '"LINK"'
