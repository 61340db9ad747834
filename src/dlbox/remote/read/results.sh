#!/bin/sh
# The latest benchmark results: each one's name, and then their lines, each after its file's name. They are numbered,
# so their order does not depend on the host's clock. One that cannot be read has a name and no lines.
[ -d "$DL_RESULTS" ] || exit 0
must cd "$DL_RESULTS" || exit
set -- [0-9][0-9][0-9][0-9][0-9][0-9]-[0-9]*T[0-9]*Z.json
[ -e "$1" ] || [ -L "$1" ] || exit 0
[ $# -le 10 ] || shift $(($# - 10))
printf '%s:\n' "$@"
search -aH '' "$@"
