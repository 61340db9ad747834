#!/bin/sh
# The same from the firmware's own tables, with the slots.
command -v dmidecode >/dev/null && timeout 20 dmidecode -t 0,1,2,9
