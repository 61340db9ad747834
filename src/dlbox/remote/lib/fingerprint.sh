#!/bin/sh
# One line that changes whenever what is at a path does. In a folder, links and Python's caches do not count.
fingerprint() {
    if [ -L "$1" ]; then
        sum=$(readlink "$1") && sum=$(printf '%s\n' "$sum" | sha256sum) && echo "link $sum"
    elif [ -f "$1" ]; then
        owner=$(stat -c '%a %u %g' "$1") && sum=$(sha256sum <"$1") && echo "file $owner $sum"
    elif [ -e "$1" ]; then
        sum=$(find "$1" -xdev -type f ! -name '*.pyc' -printf '%P %s\n' | LC_ALL=C sort | sha256sum) && echo "folder $sum"
    else
        echo absent
    fi
}
