#!/bin/sh
# Show a text to everyone who logs in, until the next boot. With no text, stop showing it.
if [ -z "$1" ]; then rm -f "$DL_NOTICE"; else mkdir -p "${DL_NOTICE%/*}"; printf '%s\n' "$1" >"$DL_NOTICE"; fi
