#!/bin/sh
# Keep the next boot on a kernel that has a driver. The choice follows from what is installed, so it is not journalled.
. lib/boot-entry.sh
. lib/module-path.sh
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
# `hold_boot_on RELEASE [LINE]` makes that kernel the default. The line is one more setting for GRUB.
hold_boot_on() {
    entry=$(entry_of "$1") || { update-grub && entry=$(entry_of "$1"); } || { echo "error: GRUB has no entry for kernel $1"; return 1; }
    wanted=$(printf '# %s\nGRUB_DEFAULT="%s"\n%s' "$DL_MARK" "$entry" "${2:-}")
    ! grep -qsF "set default=\"$entry\"" /boot/grub/grub.cfg || [ "$(cat "$DL_BOOT_HOLD" 2>/dev/null)" != "$wanted" ] || return 0
    mkdir -p "${DL_BOOT_HOLD%/*}"
    printf '%s\n' "$wanted" >"$DL_BOOT_HOLD~"
    sync "$DL_BOOT_HOLD~"
    mv "$DL_BOOT_HOLD~" "$DL_BOOT_HOLD"
    update-grub
}
release_boot() {
    [ -e "$DL_BOOT_HOLD" ] || { ! has_chosen_entry && grep -qs 'set default="[^"]*gnulinux-[0-9]' /boot/grub/grub.cfg; } || return 0
    rm -f "$DL_BOOT_HOLD"
    update-grub
}
# A kernel that panics then reboots into the default, where it would otherwise wait for ever.
# shellcheck disable=SC2016 # it is for GRUB's own scripts to expand
REBOOT_ON_PANIC='GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX panic=10"'
# Whether the newest kernel has yet to pass, so that the boot stays on $fallback. One that is running gets the boot
# at once if the old kernel has lost its driver.
is_on_trial() {
    [ -e "$DL_KERNEL_TRIAL" ] || return 1
    { read -r _; read -r tried fallback; } <"$DL_KERNEL_TRIAL" || return 1
    [ "$tried" = "$newest" ] && [ -e "/boot/vmlinuz-$fallback" ] || { rm -f "$DL_KERNEL_TRIAL"; return 1; }
    read -r running </proc/sys/kernel/osrelease
    [ "$running" != "$tried" ] || has_module "$fallback" "$version"
}
choose_next_boot() {
    if [ ! -e /boot/grub/grub.cfg ] || ! command -v update-grub >/dev/null; then return 0; fi
    version=$(library_version) newest=$(kernels_newest_first | head -n 1)
    if ! has_chosen_entry && is_on_trial; then hold_boot_on "$fallback" "$REBOOT_ON_PANIC"; return; fi
    has_chosen_entry || for release in $(kernels_newest_first); do
        has_module "$release" "$version" || continue
        [ "$release" != "$newest" ] || break
        hold_boot_on "$release"
        return
    done
    release_boot
}
