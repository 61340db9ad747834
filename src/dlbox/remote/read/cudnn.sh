#!/bin/sh
# cuDNN's files and version macros, wherever it may lie. A toolkit that has several names is listed under each.
. lib/libraries.sh
for folder in "/usr/include/$triplet" /usr/include "$libraries" "$DL_CUDNN"/*/include "$DL_CUDNN"/*/lib \
    "$DL_CUDA"/include "$DL_CUDA"/lib64 "$DL_CUDA"-*/include "$DL_CUDA"-*/lib64; do
    for file in "$folder"/cudnn*.h "$folder"/libcudnn*; do
        if [ -L "$file" ] || [ -e "$file" ]; then set -- "$@" "$file"; fi
    done
done
[ $# != 0 ] || exit 0
must find "$@" -maxdepth 0 -printf 'file\t%p\t%Y\t%l\n'
for file; do
    shift
    case $file in */cudnn_version*.h | */cudnn.h | */cudnn_v[0-9]*.h) set -- "$@" "$file" ;; esac
done
search -aHE '^#\s*define\s+CUDNN_(MAJOR|MINOR|PATCHLEVEL)\s+[0-9]' "$@"
