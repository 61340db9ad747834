#!/bin/sh
# Persistence mode comes first: without it, the driver forgets a power limit whenever the last program ends.
nvidia-smi -pm "$1"
[ -z "$2" ] || nvidia-smi -pl "$2"
