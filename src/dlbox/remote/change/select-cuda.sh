#!/bin/sh
# Point /usr/local/cuda at a toolkit. NVIDIA's packages manage it with update-alternatives, and would undo a plain link.
: "${toolkit?}"
if known=$(update-alternatives --list cuda 2>/dev/null); then
    watch /var/lib/dpkg/alternatives/cuda /etc/alternatives/cuda
    point "$DL_CUDA" /etc/alternatives/cuda
    echo "$known" | grep -qxF "$toolkit" || update-alternatives --install "$DL_CUDA" cuda "$toolkit" 1
    update-alternatives --set cuda "$toolkit"
else
    point "$DL_CUDA" "$toolkit"
fi
