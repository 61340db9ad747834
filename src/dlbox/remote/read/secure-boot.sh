#!/bin/sh
# Whether Secure Boot is on, as 1 or 0, or nothing if that cannot be told.
# The variable is four bytes of attributes and then the value. With no EFI there is no Secure Boot.
if [ -d /sys/firmware/efi ]; then
    variable=/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
    [ ! -e $variable ] || must od -An -tu1 -j4 -N1 $variable
elif [ -d /sys/firmware ]; then echo 0; fi
