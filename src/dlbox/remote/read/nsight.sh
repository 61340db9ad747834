#!/bin/sh
# Where each Nsight Compute package has ncu and ncu_report.py, and whether only root may profile. The folders differ by
# version and by packager, so they come from dpkg's lists.
for list in /var/lib/dpkg/info/nsight-compute*.list; do
    package=${list##*/} package=${package%.list}
    search -E '/(ncu|ncu_report[.]py)$' "$list" | must sed "s/^/${package%:*}\t/"
done
grep -qx 'RmProfilingAdminOnly: 1' /proc/driver/nvidia/params && echo restricted
