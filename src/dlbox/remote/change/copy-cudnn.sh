#!/bin/sh
# Copy a cuDNN that apt is about to remove into a folder of its own. The arguments are pairs of a name there and a file.
: "${home?}"
staging=$DL_HOME/.unpacking
make_folder "$DL_HOME"
trap 'rm -rf "$staging"' EXIT
rm -rf "$staging"
mkdir -p "$staging/include" "$staging/lib"
while [ $# != 0 ]; do
    cp -L "$2" "$staging/$1"
    shift 2
done
chmod -R a+rX "$staging"
switch_in "$staging" "$home"
