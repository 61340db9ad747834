#!/bin/sh
# Unpack NVIDIA's archive of cuDNN from $FILE, if it holds the version that its name gives and suits this host.
: "${home?}" "${version?}"
major=${version%%.*} staging=$DL_HOME/.unpacking
make_folder "$DL_HOME"
trap 'rm -rf "$staging"' EXIT
rm -rf "$staging"
mkdir "$staging"
tar -xf "$FILE" -C "$staging" --strip-components=1 --no-same-owner --no-same-permissions --exclude='*.a'
[ -e "$staging/lib" ] || [ ! -e "$staging/lib64" ] || mv "$staging/lib64" "$staging/lib"
[ -e "$staging/include/cudnn.h" ] || { echo 'error: the archive has no include/cudnn.h'; exit 1; }
held=$(cat "$staging"/include/cudnn*.h | awk '$1 == "#define" { macro[$2] = $3 + 0 }
    END { print macro["CUDNN_MAJOR"] "." macro["CUDNN_MINOR"] "." macro["CUDNN_PATCHLEVEL"] }')
if [ "$(printf '%s\n' "$version.0.0" | cut -d . -f 1-3)" != "$held" ] && [ "$version" != "${held%.*}" ]; then
    echo "error: the archive's name says cuDNN $version, but it holds $held. Give it the name that NVIDIA gave it."
    exit 1
fi
[ -e "$staging/lib/libcudnn.so.$major" ] || { echo "error: the archive has no lib/libcudnn.so.$major"; exit 1; }
for library in "$staging"/lib/libcudnn*.so."$major"; do
    if ! said=$(ldd "$library" 2>&1) || printf '%s\n' "$said" | grep 'version .GLIBC.*not found'; then
        echo "error: the archive's ${library##*/} cannot be loaded here. Is it for Linux on $(uname -m), and for this glibc?"
        exit 1
    fi
done
chmod -R a+rX "$staging"
switch_in "$staging" "$home"
