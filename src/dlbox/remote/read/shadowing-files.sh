#!/bin/sh
# For each line of a script, a variable and a folder: the files there that can hide the stack's. Within one login, only
# the first of each name counts.
found=' '
while IFS= read -r line; do
    script=${line%%	*} folder=${line##*	}
    case $line in
        '') found=' '; continue ;;
        *'	CUDA_VISIBLE_DEVICES	'*) printf '%s\tCUDA_VISIBLE_DEVICES\n' "$script"; continue ;;
        *'	PATH	'*) set -- "$folder/nvcc" ;;
        *) set -- "$folder"/libcuda.so.1 "$folder"/libnvidia-ml.so.1 "$folder"/libcudnn.so.[0-9] "$folder"/libnvJitLink.so.1[0-9] ;;
    esac
    for path; do
        [ -f "$path" ] || continue
        case $found in *" ${path##*/} "*) continue ;; esac
        found="$found${path##*/} " file=$(realpath "$path") version=''
        case $path in */nvcc)
            version=$(sed -nE 's/^#\s*define\s+CUDA_VERSION\s+([0-9]+).*/\1/p' "${file%/bin/nvcc}/include/cuda.h" \
                "${file%/bin/nvcc}/targets/x86_64-linux/include/cuda.h" | head -n 1) ;;
        esac
        printf '%s\t%s\t%s\t%s\n' "$script" "$path" "$file" "$version"
    done
done
