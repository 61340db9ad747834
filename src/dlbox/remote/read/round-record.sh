#!/bin/sh
# What the host has written down of a round of updates, if anything.
[ ! -e "$DL_ROUND_RECORD" ] || cat "$DL_ROUND_RECORD" || exit
