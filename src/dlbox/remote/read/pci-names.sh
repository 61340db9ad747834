#!/bin/sh
# The host's names for NVIDIA's cards.
. lib/memo.sh
nvidia_names() { sed -n '/^10de /,/^10df /{/^\t[0-9a-f]*  G[KMPVAHBR]\|^\t[0-9a-f]*  \(TU\|AD\)/p}' "$1"; }
[ -e /usr/share/misc/pci.ids ] && memo nvidia_names /usr/share/misc/pci.ids
