#!/bin/sh
# Whatever puts CUDA's stubs on a run-time path. The time limit is for home folders on a server that is down.
for link in "$DL_CUDA"/lib64/stubs/libcuda.so.1 "$DL_CUDA"-*/lib64/stubs/libcuda.so.1; do
    [ -L "$link" ] && link=$(realpath "${link%/*}")/libcuda.so.1 &&
        ! dpkg -S "$link" >/dev/null && printf 'link\t%s\n' "$link"
done
timeout 5 sh -c 'exec grep -slE "^[^#]*LD_LIBRARY_PATH=[^#]*stubs" /etc/environment /etc/profile /etc/profile.d/*.sh \
    /etc/bash.bashrc /root/.bashrc /root/.profile /home/*/.bashrc /home/*/.*profile /home/*/.zshrc'
