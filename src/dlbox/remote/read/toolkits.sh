#!/bin/sh
# Each name under which a toolkit may lie, with its real folder, and the libraries behind the default one.
for folder in "$DL_CUDA" "$DL_CUDA"-* /usr; do
    [ -d "$folder" ] || continue
    must cd -P "$folder" || exit
    is_link='' kind=folder compiler='' second=''
    [ ! -L "$folder" ] || is_link=yes
    if [ -x bin/nvcc ]; then
        kind=toolkit
        { read -r first && [ "$first" = '#!/bin/sh' ] && read -r second; } <bin/nvcc
        if [ "$second" = "# $DL_MARK" ]; then
            kind=layout
            [ -x /usr/bin/nvcc ] && { [ -e lib64/libcudart.so ] || [ ! -L lib64/libcudart.so ]; } || kind=broken-layout
        fi
    fi
    # A folder that has several names is looked into only once.
    if [ "$PWD" != "${default:-}" ]; then
        [ ! -x nvvm/bin/g++ ] || [ ! -L nvvm/bin/g++ ] || compiler=$(must readlink nvvm/bin/g++)
        define=''
        [ $kind = folder ] || define=$(search -Em1 '^#\s*define\s+CUDA_VERSION\s' include/cuda.h)
        printf 'contents\t%s\t%s\t%s\t%s\n' "$PWD" $kind "${compiler##*/}" "$define"
    fi
    [ "$folder" != "$DL_CUDA" ] || default=$PWD
    printf 'name\t%s\t%s\t%s\n' "$folder" "$PWD" "$is_link"
done
cd "$DL_CUDA"/lib64 || exit 0
for library in libcudart.so.* libcublas.so.* libcudnn*.so.*; do [ ! -e "$library" ] || set -- "$@" "$library"; done
[ $# = 0 ] || must realpath -- "$@"
