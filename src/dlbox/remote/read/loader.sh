#!/bin/sh
# The GPU libraries in the loader's cache, each with its real file, or with none if it dangles. realpath -m answers for
# each of them, so the lines stay in step.
# shellcheck disable=SC2046 # a list of words
set -- $(must ldconfig -p | must sed -nE \
    's/^\s*lib(cuda|nvidia-ml|cudart|cublas|cudnn[a-z_]*)\.so\.[0-9.]+ \(libc6,(x86-64|AArch64)[^)]*\) => (\S+)$/\3/p')
[ $# = 0 ] || must realpath -m -- "$@" | while read -r file; do
    [ -e "$file" ] || file=
    printf '%s\t%s\n' "$1" "$file"; shift
done
