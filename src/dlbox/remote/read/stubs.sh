#!/bin/sh
# Each link named libcuda.so.1 beside a toolkit's stubs, with its real folder and whether a package owns it.
for link in "$DL_CUDA"/lib64/stubs/libcuda.so.1 "$DL_CUDA"-*/lib64/stubs/libcuda.so.1; do
    [ -L "$link" ] || continue
    must cd -P "${link%/*}" || exit
    # dpkg knows it by its place under /usr/local, wherever that has been moved to.
    owned=''
    for name in "$PWD" "${link%/lib64/*}"/targets/*-linux/lib/stubs "${link%/*}"; do
        if dpkg -S "$name/libcuda.so.1" >/dev/null; then owned=yes; elif [ $? != 1 ]; then failed 'dpkg could not search'; fi
    done
    printf '%s\t%s\t%s\n' "$link" "$PWD" "$owned"
done
