#!/bin/sh
# The venvs, other than the one in use, that were made from these inputs.
: "${label?}" "${inputs?}"
for old in "$DL_VENVS/$label"-*; do
    [ -x "$old/bin/python" ] && [ ! "$old" -ef "$DL_HOME/${label%%-*}" ] || continue
    if grep -qsx "$inputs" "$old/.inputs"; then echo "$old"; fi
done
