#!/bin/sh
# Rebuild the initramfs of those of these kernels that still have one.
for kernel; do
    if [ ! -e "/boot/vmlinuz-$kernel" ] || [ ! -e "/boot/initrd.img-$kernel" ]; then continue; fi
    if command -v update-initramfs >/dev/null; then
        update-initramfs -u -k "$kernel"
    else
        dracut --force "/boot/initrd.img-$kernel" "$kernel"
    fi
done
