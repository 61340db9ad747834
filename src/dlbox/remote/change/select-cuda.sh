#!/bin/sh
# Point /usr/local/cuda at a toolkit. NVIDIA's packages manage it with update-alternatives, and would undo a plain link.
if known=$(update-alternatives --list cuda 2>/dev/null); then
    watch /var/lib/dpkg/alternatives/cuda /etc/alternatives/cuda
    point "$DL_CUDA" /etc/alternatives/cuda
    echo "$known" | grep -qxF "$1" || update-alternatives --install "$DL_CUDA" cuda "$1" 1
    update-alternatives --set cuda "$1"
else
    point "$DL_CUDA" "$1"
fi
