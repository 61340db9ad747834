#!/bin/sh
# The end of a log.
: "${path?}"
tail -c 2000 "$path"
