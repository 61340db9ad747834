#!/bin/sh
# Read the homes that are given as arguments, where "/" stands for the system's own login scripts. After each folder
# that a login puts on a path come the files in it that can hide the stack's, with their real paths.
. lib/logins.sh
add_script() { case $1 in */) ;; *) [ -f "$1" ] || return 0 ;; esac; scripts="$scripts$1
"; }
list_files() {
    for path; do
        [ -f "$path" ] || continue
        file=$(must realpath "$path") version=''
        case $path in */nvcc)
            version=$(search -hE '^#\s*define\s+CUDA_VERSION\s' "${file%/bin/nvcc}/include/cuda.h" \
                "${file%/bin/nvcc}"/targets/*-linux/include/cuda.h) ;;
        esac
        printf 'file\t%s\t%s\t%s\n' "$path" "$file" "${version%%
*}"
    done
}
scripts=''
for home; do
    if [ "$home" = / ]; then
        for script in / /etc/environment /etc/profile /etc/profile.d/*.sh /etc/bash.bashrc \
            / /etc/zsh/zshenv /etc/zsh/zprofile /etc/zsh/zshrc / /etc/csh.cshrc /etc/csh.login; do add_script "$script"; done
        printf 'login\nset\tPATH\t\t\n'
        list_files /usr/local/bin/nvcc /usr/bin/nvcc
        continue
    fi
    for name in '' .bash_profile .profile .bashrc .bash_aliases '' .zshenv .zprofile .zshrc '' .tcshrc .cshrc .login; do
        add_script "$home/$name"
    done
    if [ -n "$ALL_PATHS" ]; then
        for script in "$home/" "$home/.config/fish/config.fish" "$home"/.local/share/dlbox/projects/*/activate.sh; do
            add_script "$script"
        done
    fi
    for file in "$home/.config/systemd/user/docker.service" "$home/bin/dockerd"; do
        [ ! -e "$file" ] || printf 'rootless\t%s\n' "$(stat -c %U "$file")"
    done
done
# shellcheck disable=SC2086 # a list of lines
(IFS='
'; set -f; login_settings $scripts) | while IFS= read -r line; do
    printf '%s\n' "$line"
    folder=${line##*	}
    case $line in
        *'	/usr/bin' | *'	/usr/local/bin' | *'	/bin') ;;
        'set	PATH	'*'	/'*) list_files "$folder/nvcc" ;;
        'set	LD_LIBRARY_PATH	'*'	/'*)
            list_files "$folder"/libcuda.so.1 "$folder"/libnvidia-ml.so.1 "$folder"/libcudnn.so.[0-9] "$folder"/libnvJitLink.so.1[0-9] ;;
    esac
done
