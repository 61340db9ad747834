#!/bin/sh
# Take cuDNN out of NVIDIA's wheel.
: "${home?}" "${requirement?}"
staging=$DL_HOME/.unpacking
. lib/uv.sh
trap 'rm -rf "$staging"' EXIT
rm -rf "$staging"
"$uv" pip install --no-deps --target "$staging" --python /usr/bin/python3 -- "$requirement"
chmod -R a+rX "$staging"
switch_in "$staging/nvidia/cudnn" "$home"
