#!/bin/sh
# The libraries and the nvcc that login scripts put first, and an nvcc on the system's own PATH. The scripts are only
# read, never run. The time limit is for home folders on a server that is down.
folders=$1 list=$2
for nvcc in /usr/local/bin/nvcc /usr/bin/nvcc; do
    [ ! -x $nvcc ] || set -- "$@" "	PATH	${nvcc%/*}"
done
shift 2
{ printf '%s\n' "$@" ''; timeout 5 sh -c "$folders"; } | timeout 5 sh -c "$list"
