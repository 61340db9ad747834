#!/bin/sh
# What is at the paths where dlbox keeps a link: its target, or nothing for a file or a folder.
find "$DL_CUDA" "$DL_CUDA"-* "$DL_CUDA"*/nvvm/bin/g?? "$DL_NSIGHT/bin/ncu" "$DL_NSIGHT/python" /usr/local/bin/bazel* \
    "$DL_UNITS"/*.wants/dlbox-* "$DL_LEASES" \
    "$DL_VENVS"/tensorflow-*/lib/python3*/site-packages/nvidia/cublas/lib/libcusolver.so.11 -maxdepth 0 -printf '%p\t%l\n'
awk -v top="$DL_CUDA" 'index($5, top) == 1 { print "mount\t" $5 }' /proc/self/mountinfo
