#!/bin/sh
# Each kernel with its module. With an argument, no initramfs is opened.
quick=$1
. lib/memo.sh
. lib/module.sh
module_info() { modinfo "$1" | sed -nE 's/^(version|license|signer): */\1\t/p' | grep .; }
initramfs_contents() {
    listing=$(lsinitramfs "$1" || lsinitrd "$1") || return
    case $listing in *"${DL_BLACKLIST#/}"*) echo yes ;; *) echo no ;; esac
    case $listing in */nvidia.ko* | */nvidia-current.ko* | */nvidia-current-open.ko*) echo initramfs-has-module ;; esac
}
for image in /boot/vmlinuz-*; do
    [ -f "$image" ] || continue
    release=${image#/boot/vmlinuz-}
    printf 'kernel\t%s\n' "$release"
    [ -e "/lib/modules/$release/build/Makefile" ] && echo headers
    sed -nE '/^CONFIG_GCC_VERSION=/{s/.*=([1-9][0-9]?)[0-9]{4}\s*$/gcc\t\1/p;q}' "/boot/config-$release"
    stat -L --printf 'initramfs\t%s\n' "/boot/initrd.img-$release"
    module=/lib/modules/$release/$(memo module_path "/lib/modules/$release/modules.dep")
    if [ -f "$module" ]; then printf 'module\t%s\n' "$module"; memo module_info "$module"; fi
    if [ -f "$module" ] && [ "$module" -nt "/boot/initrd.img-$release" ]; then echo module-is-newer; fi
    if [ -z "$quick" ] && [ -e "$DL_BLACKLIST" ] && [ -e "/boot/initrd.img-$release" ]; then
        printf 'blacklist\t'; memo initramfs_contents "/boot/initrd.img-$release" || echo
    fi
done
