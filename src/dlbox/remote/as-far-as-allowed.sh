#!/bin/sh
# Run a script that only reads: as root if sudo allows that without a password, and otherwise as whoever logged in.
: "${script?}"
if [ "$(id -u)" = 0 ] || ! printf %s "$script" | sudo -n sh 2>/dev/null; then eval "$script"; fi
