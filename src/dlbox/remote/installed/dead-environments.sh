#!/bin/sh
# Tell whoever logs in which of their venvs are dead. Their home is searched only when the host's Pythons have changed.
. lib/dead-venvs.sh
note=${XDG_CACHE_HOME:-$HOME/.cache}/dlbox/venvs-$(uname -n)
pythons=$(echo /usr/bin/python3.*[0-9] /usr/local/bin/python3.*[0-9])
if [ "${1:-}" = search ]; then venvs_in "$HOME"; exit; fi
{ read -r known <"$note"; } 2>/dev/null
if [ "${known:-}" != "$pythons" ]; then
    # A search that is too slow for a login goes on behind it, and the next login has its result.
    mkdir -p "${note%/*}" && echo "$pythons" >"$note" && ! timeout 5 "$0" search >>"$note" &&
        setsid -f nice timeout 1800 "$0" search </dev/null >>"$note" 2>/dev/null
fi
{ sed 1d "$note"; find "$DL_LEASES" -maxdepth 1 -type l -uid "$(id -u)" -printf '%l\n'; } 2>/dev/null | sort -u |
    while IFS= read -r venv; do
        is_dead "$venv" || continue
        shown=$(printf %s "$venv" | tr -d '[:cntrl:]' | sed "s/'/'\\\\''/g")
        printf "An environment of yours is dead, since its Python is gone. To make it again:  dlbox-venv rebuild '%s'\n" "$shown"
    done
