#!/bin/sh
# Nsight Compute's folders differ by version and by packager, so dpkg is asked where they are.
for list in /var/lib/dpkg/info/nsight-compute*.list; do
    package=${list##*/} package=${package%.list}
    search -E '/(ncu|ncu_report[.]py)$' "$list" | must sed "s/^/${package%:*}\t/"
done
grep -qx 'RmProfilingAdminOnly: 1' /proc/driver/nvidia/params && echo restricted
