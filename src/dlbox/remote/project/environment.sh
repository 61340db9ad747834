#!/bin/bash
# A venv or a conda environment. People add packages by hand, so the old one is kept.
: "${mode?}" "${env?}" "${python?}" "${is_conda?}"
if [ "$mode" = check ]; then
    [ "$("$env/bin/python" -Bc 'import sys; print("%d.%d" % sys.version_info[:2])')" = "$python" ]
    if [ -n "$is_conda" ]; then [ -e "$env/conda-meta" ]; else [ -e "$env/pyvenv.cfg" ]; fi
    [ ! -e "$env/.dlbox-unfinished" ]
    exit
fi
keep_state_private
[ ! -e "$env" ] || mv -T "$env" "$env.old-$(date +%Y%m%dT%H%M%S)"
dlbox_venv ${is_conda:+--conda} --python "$python" "$env"
