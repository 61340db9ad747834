#!/bin/sh
# The same from the firmware's own tables, with the slots.
# It fails where there are none, as in a container.
! command -v dmidecode >/dev/null || dmidecode -t 0,1,2,9
