#!/bin/sh
# Rebuild a kernel's initramfs. A reboot that did not help before may help after this.
: "${kernel?}"
if command -v update-initramfs >/dev/null; then
    update-initramfs -u -k "$kernel"
else
    dracut --force "/boot/initrd.img-$kernel" "$kernel"
fi
rm -f "$DL_REBOOTED"
