"""What a sandbox host lacks of booting: a disk for the real GRUB to probe, GRUB's choice, and loadable modules."""

# One ext4 partition, unless /etc/boot-on-lvm exists.
GRUB_PROBE = """#!/bin/sh
case $* in
    *=device* | *'-t device'*) echo /dev/sda2 ;;
    *fs_uuid*) echo 0b7c1c2e-5d1f-4a7e-9f59-3c1d2b8a6e41 ;;
    *=fs | *=fs\\ * | *'-t fs'*) echo ext2 ;;
    *partmap*) echo gpt ;;
    *abstraction*) [ ! -e /etc/boot-on-lvm ] || echo lvm ;;
esac
"""
# Debian sid's own asks which disk /boot is on, and an overlay is on none.
GRUB_EDITENV = """#!/bin/sh
file=/boot/grub/grubenv; touch $file; verb=$2; shift 2
for one; do sed -i "/^${one%%=*}=/d" $file; [ $verb != set ] || echo "$one" >>$file; done
[ $verb != list ] || cat $file
"""
# The kernel that GRUB would start. With "now", it uses up an entry that was set for one boot. If that is of
# a kernel in /etc/kernel-panics, the default starts in its place.
NEXT_KERNEL = r"""#!/bin/sh
entry=$(sed -n 's/^next_entry=//p' /boot/grub/grubenv 2>/dev/null)
[ -z "$entry" ] || [ "$1" != now ] || [ -e /etc/boot-on-lvm ] || grub-editenv /boot/grub/grubenv set next_entry=
! grep -qsxF "$(echo "$entry" | sed 's/.*>gnulinux-//; s/-advanced.*//')" /etc/kernel-panics || entry=
entry=${entry:-$(sed -n 's/^ *set default="\(.*\)"/\1/p' /boot/grub/grub.cfg 2>/dev/null | tail -n 1)}
for kernel in $(ls /boot | sed -n 's/^vmlinuz-//p' | sort -rV); do
    newest=${newest:-$kernel}
    case $entry in *"gnulinux-$kernel-advanced"*) exec echo "$kernel" ;; esac
done
echo "$newest"
"""
# Like the kernel, it refuses a module that another stands on, or whose device is open. /etc/module-is-stuck makes it
# refuse for a cause that cannot be seen.
RMMOD = """#!/bin/sh
if [ -n "$(ls /sys/module/$1/holders)" ] || { [ $1 = nvidia ] && { [ -e /etc/module-is-stuck ] ||
    find /proc/[0-9]*/fd -lname '/dev/nvidia*' 2>/dev/null | grep -q .; }; }; then
    echo "rmmod: ERROR: Module $1 is in use" >&2; exit 1
fi
rm -r /sys/module/$1
[ $1 = nvidia ] || { cd /sys/module/nvidia; rm holders/$1; ls holders | wc -l >refcnt; }
"""
# The module of a version that is listed in /etc/module-fails does not load.
MODPROBE = """#!/bin/sh
name=$(echo "$1" | tr - _) kernel=$(cat /proc/sys/kernel/osrelease)
case $name in nvidia*) ;; *) exec /usr/sbin/modprobe "$@" ;; esac
[ ! -e /sys/module/$name ] || exit 0
version=$(modinfo -k $kernel -F version nvidia) || exit
! grep -qsx $version /etc/module-fails || { echo "modprobe: ERROR: could not insert '$1': No such device"; exit 1; }
mkdir -p /sys/module/$name/holders; echo 0 >/sys/module/$name/refcnt; echo $version >/sys/module/$name/version
if modinfo -k $kernel -F license nvidia | grep -q GPL; then echo OE; else echo POE; fi >/sys/module/$name/taint
[ $name = nvidia ] || { cd /sys/module/nvidia; ln -s ../../$name holders; ls holders | wc -l >refcnt; }
"""
