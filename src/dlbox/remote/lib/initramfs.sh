#!/bin/sh
# `rebuild_initramfs KERNEL` rebuilds that kernel's initramfs, with whichever of initramfs-tools and dracut the host has.
rebuild_initramfs() {
    if command -v update-initramfs >/dev/null; then
        update-initramfs -u -k "$1"
    else
        dracut --force "/boot/initrd.img-$1" "$1"
    fi
}
