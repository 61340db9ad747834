#!/bin/sh
# The start of every command.
[ "$(id -u)" = 0 ] || { printf '\n%s\n' "$1"; exit 0; }
