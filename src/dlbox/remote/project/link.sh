#!/bin/bash
# A link. Anything else in its place is renamed.
: "${mode?}" "${path?}" "${target?}"
if [ "$mode" = check ]; then [ "$(readlink "$path")" = "$target" ]; exit; fi
mkdir -p "${path%/*}"
if [ -e "$path" ] && [ ! -L "$path" ]; then mv -T --backup=numbered "$path" "$path.$(date +%y%m%d%H%M)"; fi
ln -sfT "$target" "$path"
