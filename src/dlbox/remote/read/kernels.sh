#!/bin/sh
# Each kernel with its module. With `quick`, no initramfs is opened.
: "${quick?}"
. lib/memo.sh
. lib/module-path.sh
kernel_gcc() { must sed -nE '/^CONFIG_GCC_VERSION=/{s/.*=([1-9][0-9]?)[0-9]{4}\s*$/gcc\t\1/p;q}' "$1"; }
# A file that is no module has no version, which is an answer if modinfo itself works.
module_info() {
    said=$(modinfo "$1") || { must modinfo --version >/dev/null; return 1; }
    printf '%s\n' "$said" | must sed -nE 's/^(version|license|signer): */\1\t/p'
}
initramfs_contents() {
    listing=$(lsinitramfs "$1" || lsinitrd "$1") || return
    case $listing in *"${DL_BLACKLIST#/}"*) echo yes ;; *) echo no ;; esac
    case $listing in */nvidia.ko* | */nvidia-current.ko* | */nvidia-current-open.ko*) echo initramfs-has-module ;; esac
    # A module brings the firmware of its own version along.
    printf 'firmware\t%s\n' "$(printf '%s\n' "$listing" | sed -nE 's|.*firmware/nvidia/([0-9]{3}[.][0-9.]+)/.*|\1|p' | sort -u | xargs)"
}
for image in /boot/vmlinuz-*; do
    [ -f "$image" ] || continue
    release=${image#/boot/vmlinuz-} initramfs=/boot/initrd.img-${image#/boot/vmlinuz-} module=''
    printf 'kernel\t%s\n' "$release"
    [ -e "/lib/modules/$release/build/Makefile" ] && echo headers
    [ -n "$quick" ] || [ ! -r "/boot/config-$release" ] || kernel_gcc "/boot/config-$release"
    [ ! -e "$initramfs" ] || must stat -L --printf 'initramfs\t%s\n' "$initramfs"
    if [ -e "/lib/modules/$release/modules.dep" ]; then
        module=/lib/modules/$release/$(must module_path "/lib/modules/$release/modules.dep")
    fi
    if [ -f "$module" ]; then printf 'module\t%s\n' "$module"; memo module_info "$module"; fi
    if [ -f "$module" ] && [ "$module" -nt "$initramfs" ]; then echo module-is-newer; fi
    if [ -z "$quick" ] && { [ -e "$DL_BLACKLIST" ] || [ -f "$module" ]; } && [ -r "$initramfs" ]; then
        printf 'blacklist\t'; memo initramfs_contents "$initramfs" || echo unreadable
    fi
done
