#!/bin/sh
# Keep the next boot on a kernel that has a driver. The choice follows from what is installed, so it is not journalled.
. lib/boot-entry.sh
. lib/module.sh
library_version() {
    library=$(ldconfig -p | sed -n '/stubs/d; s/^\s*libcuda[.]so[.]1 (libc6,[^)]*64[^)]*) => //p' | head -n 1)
    [ -z "$library" ] || realpath "$library" | sed -n 's/.*libcuda[.]so[.]\([0-9]\{3\}[.]\)/\1/p'
}
# `has_module RELEASE VERSION`
has_module() {
    module=/lib/modules/$1/$(module_path "/lib/modules/$1/modules.dep" 2>/dev/null || true)
    [ -f "$module" ] && [ "$(modinfo -F version "$module")" = "$2" ]
}
kernels_newest_first() { printf '%s\n' /boot/vmlinuz-* | sed -n '/[.]old$\|[.]bak$\|[.]dpkg-/d; s/^.boot.vmlinuz-\([0-9]\)/\1/p' | sort -rV; }
# The id by which GRUB starts a kernel. It is in a submenu unless those are turned off.
entry_of() {
    grep -oE "'gnulinux-[^']*'" /boot/grub/grub.cfg | tr -d "'" | awk -v wanted="gnulinux-$1-advanced-" '
        index($0, "gnulinux-advanced-") == 1 { submenu = $0 ">" }
        index($0, wanted) == 1 { print submenu $0; found = 1; exit }
        END { exit !found }'
}
has_chosen_entry() {
    chosen_entries | tr -d "\"' \r" | awk -F = '{ sub(/#.*/, ""); said[$1] = $2 }
        END { entry = said["GRUB_DEFAULT"]; if (entry == "saved") entry = said["saved_entry"]
            exit entry == "" || entry == "0" || entry ~ /^gnulinux-simple/ }'
}
hold_boot_on() {
    entry=$(entry_of "$1") || { update-grub && entry=$(entry_of "$1"); } || { echo "error: GRUB has no entry for kernel $1"; return 1; }
    ! grep -qsF "set default=\"$entry\"" /boot/grub/grub.cfg || [ ! -e "$DL_BOOT_HOLD" ] || return 0
    mkdir -p "${DL_BOOT_HOLD%/*}"
    printf '# %s\nGRUB_DEFAULT="%s"\n' "$DL_MARK" "$entry" >"$DL_BOOT_HOLD~"
    sync "$DL_BOOT_HOLD~"
    mv "$DL_BOOT_HOLD~" "$DL_BOOT_HOLD"
    update-grub
}
release_boot() {
    [ -e "$DL_BOOT_HOLD" ] || { ! has_chosen_entry && grep -qs 'set default="[^"]*gnulinux-[0-9]' /boot/grub/grub.cfg; } || return 0
    rm -f "$DL_BOOT_HOLD"
    update-grub
}
choose_next_boot() {
    if [ ! -e /boot/grub/grub.cfg ] || ! command -v update-grub >/dev/null; then return 0; fi
    version=$(library_version) newest=$(kernels_newest_first | head -n 1)
    has_chosen_entry || for release in $(kernels_newest_first); do
        has_module "$release" "$version" || continue
        [ "$release" != "$newest" ] || break
        hold_boot_on "$release"
        return
    done
    release_boot
}
