#!/bin/sh
# Make the kernel that was on trial the default.
. lib/next-boot.sh
rm -f "$DL_KERNEL_TRIAL"
choose_next_boot
