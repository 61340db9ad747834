#!/bin/sh
# apt runs this whenever it has fetched its lists or changed packages.
. lib/admit-kernels.sh
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022
if [ "${DLBOX_EVENT:-}" = lists ]; then follow_lists; else follow_packages; fi
