#!/bin/sh
# Stop the work in the background, and remove the venvs that it prepared. Their downloads stay in the cache.
if read -r pid <"$DL_BACKGROUND" && grep -qs dlbox-background "/proc/$pid/cmdline"; then kill -KILL "-$pid" || true; fi
for staged in "$DL_VENVS"/.staged-*; do [ ! -L "$staged" ] || rm -rf "$(readlink "$staged")" "$staged"; done
for marker in "$DL_VENVS"/*/.unfinished; do [ ! -e "$marker" ] || rm -rf "${marker%/*}"; done
rm -f "$DL_VENVS"/.reused-*
