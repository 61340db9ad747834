#!/bin/sh
# cuDNN's files and version macros, wherever it may lie.
set -- /usr/include/x86_64-linux-gnu /usr/include /usr/lib/x86_64-linux-gnu "$DL_CUDNN"/*/include "$DL_CUDNN"/*/lib
if cd -P "$DL_CUDA"; then printf 'default\t%s\n' "$PWD"; set -- "$@" "$PWD/include" "$PWD/lib64"; fi
for folder in "$DL_CUDA"-*; do [ -L "$folder" ] || set -- "$@" "$folder/include" "$folder/lib64"; done
find -H "$@" -mindepth 1 -maxdepth 1 \( -name 'cudnn*.h' -o -name 'libcudnn*' \) -printf 'file\t%p\t%Y\t%l\n'
find -H "$@" -maxdepth 1 \( -name 'cudnn_version*.h' -o -name cudnn.h -o -name 'cudnn_v[0-9]*.h' \) \
    -exec grep -aHE '^#\s*define\s+CUDNN_(MAJOR|MINOR|PATCHLEVEL)\s+[0-9]' {} + | sed 's/\t/ /g; s/^/define\t/'
