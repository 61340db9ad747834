#!/bin/sh
# Have the next boot start a new kernel, and every boot after that the one that is running now.
: "${kernel?}" "${fallback?}"
. lib/next-boot.sh
entry=$(entry_of "$kernel") || { update-grub && entry=$(entry_of "$kernel"); }
grub-reboot "$entry"
hold_boot_on "$fallback" "$REBOOT_ON_PANIC"
mkdir -p "$DL_STATE"
printf 'format 1\n%s %s\n' "$kernel" "$fallback" >"$DL_KERNEL_TRIAL~"
sync "$DL_KERNEL_TRIAL~" /boot/grub/grub.cfg /boot/grub/grubenv
mv "$DL_KERNEL_TRIAL~" "$DL_KERNEL_TRIAL"
