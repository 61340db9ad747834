#!/bin/sh
# How far an upload has come.
: "${path?}"
echo "$(($(stat -c %s "$path" || echo 0) >> 20)) MiB of the upload are in place"
