#!/bin/bash
# A Python environment, made by the command that follows. People add packages by hand, so the old one is kept.
: "${mode?}" "${env?}" "${python?}" "${proof?}"
if [ "$mode" = check ]; then
    [ "$("$env/bin/python" -Bc 'import sys; print("%d.%d" % sys.version_info[:2])')" = "$python" ] && [ -e "$env/$proof" ]
    exit
fi
mkdir -p "${env%/*}"
[ ! -e "$env" ] || mv -T "$env" "$env.old-$(date +%Y%m%dT%H%M%S)"
"$@"
