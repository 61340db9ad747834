#!/bin/sh
# What /boot/grub lies on, if GRUB cannot write there. An entry that is set for one boot would then start every time.
{ must grub-probe --target=abstraction /boot/grub; must grub-probe --target=fs /boot/grub; } |
    awk '/lvm|diskfilter|mdraid|btrfs|zfs|luks|cryptodisk/ { found = $1 } END { print found }'
