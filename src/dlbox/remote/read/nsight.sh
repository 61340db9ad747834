#!/bin/sh
# Nsight Compute's folders differ by version and by packager, so dpkg is asked where they are.
for package in $(dpkg-query -Wf '${Package}\n' 'nsight-compute*'); do
    dpkg -L "$package" | grep -E '/(ncu|ncu_report[.]py)$' | sed "s/^/$package\t/"
done
grep -qx 'RmProfilingAdminOnly: 1' /proc/driver/nvidia/params && echo restricted
