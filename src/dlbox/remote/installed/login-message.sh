#!/bin/sh
# Tell whoever logs in that CUDA cannot start, if the driver's libraries are not those of the loaded module.
loaded=$(cat /sys/module/nvidia/version 2>/dev/null) || exit 0
for library in /usr/lib/*-linux-gnu/libcuda.so.1; do
    version=$(readlink -e "$library" | sed -n 's/.*libcuda[.]so[.]\([0-9]\{3\}[.]\)/\1/p')
    [ "${version:-$loaded}" != "$loaded" ] || continue
    echo
    echo "  No new CUDA program can start on this machine: driver $version is installed, and $loaded is still loaded."
    echo '  Jobs that are running are not affected. It needs a reboot, so please tell whoever looks after it.'
    exit 0
done
