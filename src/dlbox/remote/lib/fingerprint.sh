#!/bin/sh
# One line that changes whenever what is at a path does. In a folder, links and Python's caches do not count.
fingerprint() {
    if [ -L "$1" ]; then
        echo "link $(readlink "$1" | sha256sum)"
    elif [ -f "$1" ]; then
        echo "file $(stat -c '%a %u %g' "$1") $(sha256sum <"$1")"
    elif [ -e "$1" ]; then
        echo "folder $(find "$1" -xdev -type f ! -name '*.pyc' -printf '%P %s\n' | LC_ALL=C sort | sha256sum)"
    else
        echo absent
    fi
}
