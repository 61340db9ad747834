#!/bin/sh
# Keep pip from replacing the framework in a venv that lacks that guard.
: "${venv?}" "${index?}"
. lib/guard-venv.sh
write() { put "$1" "$2"; }
guard "$venv" "$index"
