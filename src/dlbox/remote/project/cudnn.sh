#!/bin/bash
# cuDNN from NVIDIA's wheel, in a folder of the project's own. Any of the versions will do; the last is the best.
: "${mode?}" "${home?}" "${cuda?}"
uv=$DL_CACHE/uv-${UV_PINNED% *}
if [ "$mode" = check ]; then
    [ -e "$home/lib64/libcudnn.so" ]
    for version; do [ ! -e "$home/nvidia_cudnn_cu$cuda-$version.dist-info" ] || exit 0; done
    exit 1
fi
rm -rf "$home.new"
"$uv" pip install -p /usr/bin/python3 --no-deps --target "$home.new" "nvidia-cudnn-cu$cuda==${*: -1}"
mv "$home.new"/nvidia/cudnn/{include,lib} "$home.new"
ln -s lib "$home.new/lib64"
for file in "$home.new"/lib/*.so.*; do ln -sf "${file##*/}" "${file%.so.*}.so"; done
rm -rf "$home"
mv "$home.new" "$home"
