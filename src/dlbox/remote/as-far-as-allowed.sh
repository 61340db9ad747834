#!/bin/sh
# Run a script that only reads: as root if sudo allows that without a password, and otherwise as whoever logged in.
if [ "$(id -u)" = 0 ] || ! printf %s "$1" | sudo -n sh 2>/dev/null; then eval "$1"; fi
