#!/bin/sh
# Unpack NVIDIA's archive of cuDNN, from $FILE.
home=$1 major=$2 staging=$DL_HOME/.unpacking
make_folder "$DL_HOME"
trap 'rm -rf "$staging"' EXIT
rm -rf "$staging"
mkdir "$staging"
tar -xf "$FILE" -C "$staging" --strip-components=1 --no-same-owner --no-same-permissions --exclude='*.a'
[ -e "$staging/lib" ] || [ ! -e "$staging/lib64" ] || mv "$staging/lib64" "$staging/lib"
for part in include/cudnn.h "lib/libcudnn.so.$major"; do
    [ -e "$staging/$part" ] || { echo "error: the archive has no $part"; exit 1; }
done
chmod -R a+rX "$staging"
switch_in "$staging" "$home"
