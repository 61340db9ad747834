#!/bin/sh
# The file that modprobe would load, from a modules.dep. Debian calls it nvidia-current.
module_path() {
    grep -m 1 -oE '^[^:]*/nvidia(-current|-tesla[-0-9]*|-legacy-[0-9x]+)?(-open)?\.ko[.a-z]*' "$1" || [ $? = 1 ]
}
