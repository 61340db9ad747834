#!/bin/sh
# What leads a venv to its nvcc is added after the venv is made, and has journal entries of its own.
sizes_in() {
    find "$1" -xdev -type f ! -name '*.pyc' ! -name dlbox-cuda.pth -printf '%P %s\n' | if [ -f "$1/cuda.json" ] && [ -f "$1/bin/activate" ]; then
        grep -av '^cuda[.]json [0-9]*$\|^bin/activate [0-9]*$'
        echo "bin/activate $(sed '/^# dlbox-venv: CUDA from here$/,/^# dlbox-venv: to here$/d' "$1/bin/activate" | wc -c)"
    else
        cat
    fi
}
# One line that changes whenever what is at a path does. In a folder, links and Python's caches do not count.
fingerprint() {
    if [ -L "$1" ]; then
        sum=$(readlink "$1") && sum=$(printf '%s\n' "$sum" | sha256sum) && echo "link $sum"
    elif [ -f "$1" ]; then
        owner=$(stat -c '%a %u %g' "$1") && sum=$(sha256sum <"$1") && echo "file $owner $sum"
    elif [ -e "$1" ]; then
        sum=$(sizes_in "$1" | LC_ALL=C sort | sha256sum) && echo "folder $sum"
    else
        echo absent
    fi
}
