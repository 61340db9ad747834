#!/bin/sh
# The latest benchmark results. They are numbered, so their order does not depend on the host's clock.
set -- "$DL_RESULTS"/[0-9][0-9][0-9][0-9][0-9][0-9]-[0-9]*T[0-9]*Z.json
[ $# -le 10 ] || shift $(($# - 10))
[ ! -e "$1" ] || awk 'FNR == 1 { printf "\f" } { print }' "$@"
