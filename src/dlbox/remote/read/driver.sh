#!/bin/sh
# The loaded module, and what decides the next boot.
read -r value </proc/sys/kernel/osrelease || exit; printf 'kernel\t%s\n' "$value"
value=; read -r value </proc/driver/nvidia/version; printf 'banner\t%s\n' "$value"
for name in version taint; do
    value=; [ ! -e /sys/module/nvidia/$name ] || read -r value </sys/module/nvidia/$name || exit
    printf '%s\t%s\n' $name "$value"
done
for gcc in /usr/bin/gcc-[0-9]*; do [ "$gcc" -ef /usr/bin/cc ] && printf 'cc\t%s\n' "$gcc"; done
search -hE '^\s*(GRUB_DEFAULT|saved_entry|next_entry)=' /etc/default/grub /etc/default/grub.d/*.cfg /boot/grub/grubenv
[ -e /usr/bin/nvidia-uninstall ] && echo runfile
[ -e /run/reboot-required ] && echo reboot-required
command -v mokutil >/dev/null && for key in /var/lib/dkms/mok.pub /var/lib/shim-signed/mok/MOK.der; do
    [ -e $key ] && mokutil --test-key $key 2>&1 | grep -q 'is already enrolled' && echo enrolled
done
