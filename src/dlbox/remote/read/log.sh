#!/bin/sh
# The end of a log.
tail -c 2000 "$1"
