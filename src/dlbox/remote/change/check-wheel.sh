#!/bin/sh
# Fail unless a wheel is whole and has code for each compute capability. `gpu_code` is the program of that name.
: "${gpu_code?}" "${wheel?}"
/usr/bin/python3 -c "$gpu_code" "$wheel" "$@"
