#!/bin/sh
# Rebuild a kernel's initramfs. A reboot that did not help before may help after this.
if command -v update-initramfs >/dev/null; then
    update-initramfs -u -k "$1"
else
    dracut --force "/boot/initrd.img-$1" "$1"
fi
rm -f "$DL_REBOOTED"
