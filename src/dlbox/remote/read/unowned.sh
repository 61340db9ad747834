#!/bin/sh
# The first file in a toolkit's folder that no package owns, apart from cuDNN's.
: "${folder?}"
must find -H "$folder" -xdev -type f ! -name '*cudnn*' -print0 |
    must xargs -0r sh -c 'dpkg -S "$@" 2>&1 >/dev/null || [ $? = 1 ]' dpkg |
    must sed -n '0,/.*no path found matching pattern /s///p'
