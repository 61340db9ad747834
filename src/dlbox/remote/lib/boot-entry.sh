#!/bin/sh
# The lines by which people choose the entry that GRUB starts. dlbox's own choice is not among them.
chosen_entries() {
    set --
    for file in /etc/default/grub /etc/default/grub.d/*.cfg /boot/grub/grubenv; do
        [ ! -f "$file" ] || [ "$file" = "$DL_BOOT_HOLD" ] || set -- "$@" "$file"
    done
    [ $# = 0 ] || grep -hE '^\s*(GRUB_DEFAULT|saved_entry|next_entry)=' "$@" || [ $? = 1 ] || exit
}
