#!/bin/sh
# The start of every command.
: "${refusal?}"
[ "$(id -u)" = 0 ] || { printf '\n%s\n' "$refusal"; exit 0; }
