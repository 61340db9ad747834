#!/bin/sh
# The files of the driver's libraries and firmware that differ from dpkg's checksums. It takes a few seconds.
changed_files() (
    cd /var/lib/dpkg/info || exit
    for list in libnvidia-compute*.list libnvidia-gpucomp*.list libnvidia-ml1*.list libcuda1*.list nvidia-firmware*.list \
        firmware-nvidia*.list; do
        [ -e "$list" ] || continue
        timeout 5 dpkg --verify "${list%.list}" | sed -nE "s#^..5\S* +(/usr/lib|/lib)#changed\t${list%.list}\t\1#p"
    done
)
