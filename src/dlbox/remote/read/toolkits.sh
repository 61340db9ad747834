#!/bin/sh
# Each toolkit's folder, and the libraries behind the default one.
for folder in "$DL_CUDA" "$DL_CUDA"-* /usr; do
    cd -P "$folder" || continue
    [ "$folder" = "$DL_CUDA" ] && printf 'default\t%s\n' "$PWD"
    [ "$folder" = "$DL_CUDA" ] || [ ! -L "$folder" ] || continue
    [ -x bin/nvcc ] || continue
    kind=toolkit
    second=; { read -r first && [ "$first" = '#!/bin/sh' ] && read -r second; } <bin/nvcc
    if [ "$second" = "# $DL_MARK" ]; then
        kind=facade
        [ -z "$(find . -maxdepth 2 -xtype l ! -name '*cudnn*' -print -quit)" ] || kind=broken-facade
    fi
    compiler=; [ -x nvvm/bin/g++ ] && compiler=$(readlink nvvm/bin/g++)
    printf '%s\t%s\t%s\t' $kind "$PWD" "${compiler##*/}"
    grep -m 1 -E '^#\s*define\s+CUDA_VERSION\s' include/cuda.h || echo
done
cd "$DL_CUDA"/lib64 && realpath -e libcudart.so.* libcublas.so.* libcudnn*.so.*
