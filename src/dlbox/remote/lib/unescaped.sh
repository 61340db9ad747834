#!/bin/sh
# `unescaped PLACE` prints a mount point as it really is. The kernel and fstab write a space in it as \040, and printf
# alone would take a digit that follows for a part of that.
unescaped() {
    case $1 in
    *\\*) printf '%b\n' "$(printf %s "$1" | sed -E 's/\\([0-7]{3})/\\0\1/g')" ;;
    *) printf '%s\n' "$1" ;;
    esac
}
