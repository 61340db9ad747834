#!/bin/sh
# For each of these folders: whether it may be written to, and its disk's free blocks, their size, and its inodes in
# all and free. For one that is not there, its parent counts.
for folder; do
    wanted=$folder
    while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
    is_writable=yes
    [ -w "$folder" ] || is_writable=''
    printf '%s\t%s\t' "$wanted" "$is_writable"
    must stat -fc '%f %S %c %d' "$folder/"
done
