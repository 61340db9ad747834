#!/bin/sh
# Give a distribution's toolkit, which lies all over /usr, the folder that build systems expect.
: "${root?}" "${nvcc?}"
new=/usr/local/.cuda-dlbox
rm -rf $new
mkdir -p $new/bin $new/include $new/lib64 $new/nvvm/bin
dpkg-query -Wf '${db:Status-Abbrev} ${source:Package} ${binary:Package}\n' |
    awk '$1 ~ /^.i/ && $2 ~ /^(nvidia-cuda-toolkit|cccl|cub|libthrust|libcudacxx)$/ { print $3 }' |
    xargs dpkg -L | sed -nE '
        s#^/usr/bin/[^/]+$#bin &#p
        s#^/usr/include/[^/]+$#include &#p
        s#^/usr/lib/\w+-linux-gnu/(lib[^/]+|stubs)$#lib64 &#p
        s#^/usr/lib/nvidia-cuda-toolkit/libdevice$#nvvm &#p
        s#^/usr/lib/nvidia-cuda-toolkit/bin/(cicc)$#nvvm/bin &#p
        s#^/usr/lib/nvidia-cuda-toolkit/bin/(crt)$#bin &#p' | sort -u |
    while read -r folder file; do
        # The driver's own libraries do not belong to a toolkit.
        case $file in */libnvidia-* | */libcuda.so* | */bin/nvcc) continue ;; esac
        if [ -e "$file" ]; then ln -s "$file" "$new/$folder/"; fi
    done
printf %s "$nvcc" | base64 -d >$new/bin/nvcc
chmod 755 $new/bin/nvcc
# Whatever else is in the folder stays there.
if [ -d "$root" ]; then
    (cd "$root" && find . -mindepth 1 ! -type d ! -xtype l) | while IFS= read -r other; do
        [ -e "$new/$other" ] || [ -L "$new/$other" ] || (cd "$root" && cp -a --parents "$other" "$new")
    done
fi
switch_in $new "$root"
