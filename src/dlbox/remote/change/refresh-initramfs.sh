#!/bin/sh
# Rebuild the initramfs of those of these kernels that still have one.
. lib/initramfs.sh
for kernel; do
    if [ ! -e "/boot/vmlinuz-$kernel" ] || [ ! -e "/boot/initrd.img-$kernel" ]; then continue; fi
    rebuild_initramfs "$kernel"
done
