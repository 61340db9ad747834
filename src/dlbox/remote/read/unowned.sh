#!/bin/sh
# The first file in a toolkit's folder that no package owns, apart from cuDNN's.
find -H "$1" -xdev -type f ! -name '*cudnn*' -print0 | xargs -0r dpkg -S 2>&1 >/dev/null |
    sed -n 's/.*no path found matching pattern //p' | head -n 1
