#!/bin/sh
# The driver's libraries and firmware: which package owns each and whether it is there, and the libraries on the disk.
[ ! -d /var/lib/dpkg/info ] || cd /var/lib/dpkg/info || exit
search -HE '^(/usr)?/lib/((x86_64|aarch64)-linux-gnu/.*[.]so[.][0-9]{3}[.][0-9.]+|firmware/nvidia/[0-9]+[.].*/.*[.]bin.*)$|/compat/libcuda' \
    libnvidia-*.list libcuda1*.list nvidia-*.list firmware-nvidia*.list cuda-compat*.list | while IFS= read -r line; do
    if [ -s "/${line#*.list:/}" ]; then state=owned; else state=missing; fi
    printf '%s\t%s\t%s\n' $state "${line%%.list:*}" "/${line#*.list:/}"
done
. lib/libraries.sh
for file in "$libraries"/libcuda.so.[0-9][0-9][0-9].* "$libraries"/libnvidia-*.so.[0-9][0-9][0-9].*; do
    if [ -f "$file" ] && [ ! -L "$file" ]; then printf 'present\t\t%s\n' "$file"; fi
done
