#!/bin/sh
# The firmware's and the board's names, and the slots, from the firmware's own tables. dmidecode fails where there are
# none, as in a container.
! command -v dmidecode >/dev/null || dmidecode -t 0,1,2,9
