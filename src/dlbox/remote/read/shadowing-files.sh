#!/bin/sh
# For each line of a script, a variable and a folder: the files there that can hide the stack's.
while IFS= read -r line; do
    script=${line%%	*} folder=${line##*	}
    case $line in
        *'	PATH	'*) set -- "$folder/nvcc" ;;
        *) set -- "$folder"/libcuda.so.1 "$folder"/libnvidia-ml.so.1 "$folder"/libcudnn.so.[0-9] ;;
    esac
    for path; do
        [ -f "$path" ] || continue
        file=$(realpath "$path") header='' version=''
        case $path in */nvcc) header=${file%/bin/nvcc}/include/cuda.h ;; esac
        [ ! -f "$header" ] || version=$(sed -nE 's/^#\s*define\s+CUDA_VERSION\s+([0-9]+).*/\1/p' "$header")
        printf '%s\t%s\t%s\t%s\n' "$script" "$path" "$file" "$version"
    done
done
