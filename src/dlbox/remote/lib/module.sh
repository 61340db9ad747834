#!/bin/sh
# The file that modprobe would load, from a modules.dep. Debian calls it nvidia-current.
module_path() {
    sed -nE 's#^([^:]*/nvidia(-current|-tesla[-0-9]*|-legacy-[0-9x]+)?(-open)?\.ko[.a-z]*):.*#\1#p' "$1" | head -n 1
}
