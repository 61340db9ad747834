#!/bin/sh
# Give a toolkit that is the folder /usr/local/cuda the name of its version.
if [ -e "$1" ]; then discard "$DL_CUDA"; else move "$DL_CUDA" "$1"; fi
point "$DL_CUDA" "$1"
