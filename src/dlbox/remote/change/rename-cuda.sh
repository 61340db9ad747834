#!/bin/sh
# Give a toolkit that is the folder /usr/local/cuda the name of its version.
: "${new_name?}"
if [ -e "$new_name" ]; then discard "$DL_CUDA"; else move "$DL_CUDA" "$new_name"; fi
point "$DL_CUDA" "$new_name"
