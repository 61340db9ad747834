#!/bin/sh
# Show a text to everyone who logs in, until the next boot. With no text, stop showing it.
: "${text?}"
umask 022
if [ -z "$text" ]; then rm -f "$DL_NOTICE"; else mkdir -p "${DL_NOTICE%/*}"; printf '%s\n' "$text" >"$DL_NOTICE"; fi
