#!/bin/sh
# The loaded module, and what decides the next boot.
read -r value </proc/sys/kernel/osrelease || exit; printf 'kernel\t%s\n' "$value"
value=; read -r value </proc/driver/nvidia/version; printf 'banner\t%s\n' "$value"
for name in version taint; do
    value=; [ ! -e /sys/module/nvidia/$name ] || read -r value </sys/module/nvidia/$name || exit
    printf '%s\t%s\n' $name "$value"
done
for gcc in /usr/bin/gcc-[0-9]*; do [ "$gcc" -ef /usr/bin/cc ] && printf 'cc\t%s\n' "$gcc"; done
. lib/boot-entry.sh
chosen_entries
[ ! -e /boot/grub/grub.cfg ] || ! command -v update-grub >/dev/null || echo grub
# The menu is what counts. Only root may read it.
if [ -r /boot/grub/grub.cfg ]; then set -- /boot/grub/grub.cfg; else set -- "$DL_BOOT_HOLD"; fi
search -hE '^\s*(set default|GRUB_DEFAULT)="[^"]*gnulinux-[0-9]' "$1" | while read -r value; do printf 'menu\t%s\n' "$value"; done
[ ! -e "$DL_KERNEL_TRIAL" ] || { read -r _; read -r value && printf 'trial\t%s\n' "$value"; } <"$DL_KERNEL_TRIAL"
# The module and those on top of it, each with how often it is in use, and by how many modules.
for module in /sys/module/nvidia /sys/module/nvidia/holders/* /sys/module/nvidia/holders/*/holders/*; do
    read -r count <"$module/refcnt" || continue
    set -- "$module"/holders/*
    [ -e "$1" ] || set --
    printf 'in-use\t%s %s %s\n' "${module##*/}" "$count" $#
done
read -r value <"$DL_UNLOAD_REFUSED" && printf 'unload-refused\t%s\n' "$value"
[ -e /usr/bin/nvidia-uninstall ] && echo runfile
[ -e /run/reboot-required ] && echo reboot-required
command -v mokutil >/dev/null && for key in /var/lib/dkms/mok.pub /var/lib/shim-signed/mok/MOK.der; do
    [ -e $key ] && mokutil --test-key $key 2>&1 | grep -q 'is already enrolled' && echo enrolled
done
