#!/bin/sh
# Reverse this run's own changes, the last first. The arguments are pairs of an entry of the journal and the script
# that puts its paths back. Those entries are marked as undone, so none of this is journalled in its turn.
# shellcheck disable=SC2030,SC2031,SC2034 # the libraries read $ENTRY
. lib/scratch.sh
. lib/keep-debs.sh
. lib/admit-kernels.sh
while [ $# != 0 ]; do
    [ ! -e "$1/packages.before" ] || (ENTRY=$1; restore_packages "$1") || exit
    (ENTRY=$(mktemp -d -p "$scratch"); eval "$2")
    shift 2
done
ldconfig
follow_packages
