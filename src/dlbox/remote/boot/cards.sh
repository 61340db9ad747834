#!/bin/sh
# Persistence mode comes first: without it, the driver forgets a power limit whenever the last program ends.
: "${persistence?}" "${watts?}"
nvidia-smi -pm "$persistence"
[ -z "$watts" ] || nvidia-smi -pl "$watts"
