#!/bin/sh
# Journal files that the next script may change.
watch "$@"
