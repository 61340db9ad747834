#!/bin/sh
# Rebuild a kernel's initramfs. A reboot that did not help before may help after this.
: "${kernel?}"
. lib/initramfs.sh
rebuild_initramfs "$kernel"
rm -f "$DL_REBOOTED"
