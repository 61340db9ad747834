#!/bin/sh
# How far an upload has come.
echo "$(($(stat -c %s "$1" || echo 0) >> 20)) MiB of the upload are in place"
